/* What differs between the builds of libjpeg. */
#ifndef GR_JPEG_LIBRARY_H
#define GR_JPEG_LIBRARY_H

#include <stdbool.h>
#include <stdio.h>

#include <jpeglib.h>

#if !defined(LIBJPEG_TURBO_VERSION_NUMBER) || LIBJPEG_TURBO_VERSION_NUMBER < 2000000
#error "libjpeg-turbo 2.0 or later is needed"
#endif

/* The pixels to which a block's edge is decoded. */
#if JPEG_LIB_VERSION >= 70
#define GR_DECODED_EDGE(component) (component)->DCT_h_scaled_size
#define GR_LEAST_DECODED_EDGE(info) (info)->min_DCT_h_scaled_size
#else
#define GR_DECODED_EDGE(component) (component)->DCT_scaled_size
#define GR_LEAST_DECODED_EDGE(info) (info)->min_DCT_scaled_size
#endif

/* The version of the headers that were compiled against. */
const char *gr_jpeg_version(void);

/* Whether the library that was loaded is libjpeg-turbo. jpegli, for one, can stand in for it. */
bool gr_jpeg_is_turbo(void);

#endif
