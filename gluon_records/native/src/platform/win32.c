/* The clock, files and threads of Windows. */
#include "clock.h"
#include "files.h"
#include "threads.h"

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <errno.h>
#include <process.h>
#include <stdlib.h>
#include <windows.h>

#define LARGEST_READ (1 << 30)
#define TICKS_BEFORE_1970 INT64_C(116444736000000000) /* of 100 ns, from 1601 */

double gr_now(void)
{
    LARGE_INTEGER count, frequency;
    QueryPerformanceCounter(&count);
    QueryPerformanceFrequency(&frequency);
    return (double)count.QuadPart / (double)frequency.QuadPart;
}

static HANDLE handle_of(gr_handle file)
{
    return (HANDLE)(intptr_t)file;
}

/* As storage/windows.py opens a file. */
static gr_handle open_with(const char *path, DWORD access)
{
    const int length = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, NULL, 0);
    WCHAR *wide = length ? malloc((size_t)length * sizeof *wide) : NULL;
    if (!wide)
        return -1;
    MultiByteToWideChar(CP_UTF8, 0, path, -1, wide, length);
    HANDLE file = CreateFileW(wide, access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                              NULL, OPEN_EXISTING, FILE_FLAG_OVERLAPPED, NULL);
    free(wide);
    return (intptr_t)file; /* INVALID_HANDLE_VALUE is -1 */
}

gr_handle gr_file_open(const char *path)
{
    return open_with(path, GENERIC_READ);
}

void gr_file_close(gr_handle file)
{
    CloseHandle(handle_of(file));
}

bool gr_file_read(gr_handle file, int64_t offset, int64_t size, uint8_t *target)
{
    /* Without an event of its own, a read would be woken by the end of another thread's. */
    HANDLE event = CreateEventW(NULL, TRUE, FALSE, NULL);
    if (!event)
        return false;
    for (DWORD got; size > 0; offset += got, size -= got, target += got) {
        OVERLAPPED request = {.hEvent = event};
        request.Offset = (DWORD)offset;
        request.OffsetHigh = (DWORD)(offset >> 32);
        const DWORD wanted = size < LARGEST_READ ? (DWORD)size : LARGEST_READ;
        const bool begun = ReadFile(handle_of(file), target, wanted, NULL, &request) ||
                           GetLastError() == ERROR_IO_PENDING;
        if (!begun || !GetOverlappedResult(handle_of(file), &request, &got, TRUE) || !got)
            break;
    }
    CloseHandle(event);
    return size <= 0;
}

void gr_file_prefetch(gr_handle file, int64_t offset, int64_t size)
{
    (void)file, (void)offset, (void)size;
}

bool gr_file_is_cached(gr_handle file, int64_t offset)
{
    (void)file, (void)offset;
    return false;
}

static int64_t joined(DWORD high, DWORD low)
{
    return (int64_t)((uint64_t)high << 32 | low);
}

/* From Python 3.12 on, st_ino is this number. On ReFS it differs from the file's index. */
static bool has_file_id(HANDLE file, int64_t inode)
{
    int64_t id[3]; /* a FILE_ID_INFO: the volume, and the number's low and high half */
    return GetFileInformationByHandleEx(file, FileIdInfo, id, sizeof id) && id[1] == inode;
}

bool gr_file_matches(gr_handle file, gr_identity identity)
{
    BY_HANDLE_FILE_INFORMATION now;
    return GetFileInformationByHandle(handle_of(file), &now) &&
           joined(now.nFileSizeHigh, now.nFileSizeLow) == identity.size &&
           joined(now.ftLastWriteTime.dwHighDateTime, now.ftLastWriteTime.dwLowDateTime) ==
               identity.modified / 100 + TICKS_BEFORE_1970 &&
           (joined(now.nFileIndexHigh, now.nFileIndexLow) == identity.inode ||
            has_file_id(handle_of(file), identity.inode));
}

bool gr_path_matches(const char *path, gr_identity identity)
{
    const gr_handle file = open_with(path, FILE_READ_ATTRIBUTES);
    if (file < 0)
        return false;
    const bool same = gr_file_matches(file, identity);
    gr_file_close(file);
    return same;
}

/* An SRWLOCK and a CONDITION_VARIABLE are each one pointer, start as NULL, and own nothing. */
void gr_mutex_init(gr_mutex *mutex)
{
    InitializeSRWLock((SRWLOCK *)mutex);
}

void gr_mutex_destroy(gr_mutex *mutex)
{
    (void)mutex;
}

void gr_mutex_lock(gr_mutex *mutex)
{
    AcquireSRWLockExclusive((SRWLOCK *)mutex);
}

void gr_mutex_unlock(gr_mutex *mutex)
{
    ReleaseSRWLockExclusive((SRWLOCK *)mutex);
}

void gr_condition_init(gr_condition *condition)
{
    InitializeConditionVariable((CONDITION_VARIABLE *)condition);
}

void gr_condition_destroy(gr_condition *condition)
{
    (void)condition;
}

void gr_condition_wait(gr_condition *condition, gr_mutex *mutex)
{
    SleepConditionVariableSRW((CONDITION_VARIABLE *)condition, (SRWLOCK *)mutex, INFINITE, 0);
}

bool gr_condition_wait_until(gr_condition *condition, gr_mutex *mutex, double deadline)
{
    const double left = deadline - gr_now();
    if (left > 0)
        SleepConditionVariableSRW((CONDITION_VARIABLE *)condition, (SRWLOCK *)mutex,
                                  (DWORD)((left < 3600 ? left : 3600) * 1e3) + 1, 0);
    return left > 0;
}

void gr_condition_signal(gr_condition *condition)
{
    WakeConditionVariable((CONDITION_VARIABLE *)condition);
}

void gr_condition_broadcast(gr_condition *condition)
{
    WakeAllConditionVariable((CONDITION_VARIABLE *)condition);
}

static unsigned __stdcall run_thread(void *argument)
{
    const gr_thread *thread = argument;
    thread->run(thread->argument);
    return 0;
}

int gr_thread_start(gr_thread *thread)
{
    thread->handle = (HANDLE)_beginthreadex(NULL, (unsigned)thread->stack_size, run_thread, thread,
                                            STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    return thread->handle ? 0 : EAGAIN;
}

void gr_thread_join(gr_thread *thread)
{
    WaitForSingleObject(thread->handle, INFINITE);
    CloseHandle(thread->handle);
}

void gr_thread_detach(gr_thread *thread)
{
    CloseHandle(thread->handle);
}

int64_t gr_process_id(void)
{
    return GetCurrentProcessId();
}
#endif
