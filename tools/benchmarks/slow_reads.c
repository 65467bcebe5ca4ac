/* Preloaded, this makes each pread wait MICROSECONDS, whatever was hinted before. */
#define _GNU_SOURCE
#include <sys/syscall.h>
#include <unistd.h>

ssize_t pread64(int fd, void *buffer, size_t size, off64_t offset)
{
    usleep(MICROSECONDS);
    return syscall(SYS_pread64, fd, buffer, size, offset);
}

ssize_t pread(int fd, void *buffer, size_t size, off_t offset)
{
    return pread64(fd, buffer, size, offset);
}
