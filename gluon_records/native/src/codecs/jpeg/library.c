#include "library.h"

#include <string.h>

#include <jerror.h>

#define TEXT(token) #token
#define EXPANDED_TEXT(macro) TEXT(macro)

const char *gr_jpeg_version(void)
{
    return EXPANDED_TEXT(LIBJPEG_TURBO_VERSION);
}

bool gr_jpeg_is_turbo(void)
{
    /* The table of messages is the only place where the public interface names its maker. */
    struct jpeg_error_mgr errors = {0};
    jpeg_std_error(&errors);
    if (!errors.jpeg_message_table || errors.last_jpeg_message < JMSG_COPYRIGHT)
        return false;
    const char *notice = errors.jpeg_message_table[JMSG_COPYRIGHT];
    return notice && strstr(notice, "libjpeg-turbo");
}
