/* The file behind shared_limit; see place_file.h. */
#include "limit/place_file.h"

#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SIGNATURE "libpool shared limit 1\n"
#define REQUEST_LIFE (300 * MILLISECOND)

/* Place N is a lock on byte N, and the right to write request N one on byte FIRST_SEAT + N. */
enum { MOST_PLACES = 10000, MOST_SEATS = 4096, FIRST_SEAT = 1 << 20 };

typedef struct {
    char signature[sizeof SIGNATURE];
    uint32_t limit, inverted_limit;
} header_t;

/* On the wall clock, which processes in different containers agree on. A jump only renews the order. */
typedef struct {
    int64_t since, renewed_at;
    uint32_t held, wanted;
} request_t;

struct place_file {
    int fd; /* -1 if a forked child could not open it again */
    char *path;
    size_t held;
    bool is_mine[MOST_PLACES];
    int seat; /* -1 until the first request */
    request_t request;
};

/* These locks belong to the open file and not to the process, so two pools of one process count apart. */
static bool set_lock(const place_file_t *file, size_t byte, short type)
{
    return fcntl(file->fd, F_OFD_SETLK,
                 &(struct flock){.l_type = type, .l_whence = SEEK_SET, .l_start = (off_t)byte, .l_len = 1}) == 0;
}

static pool_status_t fail_to_use(const char *path, pool_error_t *error)
{
    return error_fill(error, errno == ENOMEM ? POOL_NOMEM : POOL_CONFIG, NULL, 0, "cannot use shared_limit_file %s: %s",
                      path, strerror(errno));
}

static pool_status_t write_header(const place_file_t *file, size_t limit, pool_error_t *error)
{
    const header_t header = {SIGNATURE, (uint32_t)limit, ~(uint32_t)limit};
    return pwrite(file->fd, &header, sizeof header, 0) == sizeof header ? POOL_OK : fail_to_use(file->path, error);
}

static pool_status_t read_limit(const place_file_t *file, size_t *limit, pool_error_t *error)
{
    /* A second look tells damage from another process's write in mid-flight. */
    for (int look = 0; look < 2; look++) {
        header_t header;
        ssize_t size = pread(file->fd, &header, sizeof header, 0);
        if (size < 0)
            return fail_to_use(file->path, error);
        if (size == sizeof header && memcmp(header.signature, SIGNATURE, sizeof SIGNATURE) == 0 &&
            header.limit == ~header.inverted_limit && header.limit > 0 && header.limit <= MOST_PLACES) {
            *limit = header.limit;
            return POOL_OK;
        }
    }
    return error_fill(
        error, POOL_CONFIG, NULL, 0,
        "shared_limit_file %s is damaged, or is not libpool's; name another, or delete it while no pool uses it",
        file->path);
}

/* A file that has become another's is not written to. */
static bool write_part(const place_file_t *file, const void *part, size_t size, off_t offset)
{
    size_t limit;
    pool_error_t ignored;
    return read_limit(file, &limit, &ignored) == POOL_OK && pwrite(file->fd, part, size, offset) >= 0;
}

/* Without blocking, in case the path names a pipe. */
static int open_path(const char *path, int flags)
{
    return open(path, flags | O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0660);
}

static pool_status_t prepare(place_file_t *file, const char *path, size_t limit, pool_error_t *error)
{
    struct stat about;
    file->fd = open_path(path, O_CREAT);
    /* The whole path, since a child may open it after a change of folder. */
    if (file->fd < 0 || fstat(file->fd, &about) != 0 || !(file->path = realpath(path, NULL)))
        return fail_to_use(path, error);
    if (!S_ISREG(about.st_mode))
        return error_fill(error, POOL_CONFIG, NULL, 0, "shared_limit_file %s is not a regular file", path);
    return about.st_size == 0 ? write_header(file, limit, error) : read_limit(file, &limit, error);
}

pool_status_t place_file_open(const char *path, size_t limit, place_file_t **file, pool_error_t *error)
{
    place_file_t *made = calloc(1, sizeof *made);
    if (!made)
        return error_no_memory(error);
    made->seat = -1;
    pool_status_t status = prepare(made, path, limit, error);
    if (status == POOL_OK)
        *file = made;
    else
        place_file_close(made);
    return status;
}

void place_file_close(place_file_t *file)
{
    if (!file)
        return;
    place_file_ask(file, 0);
    place_file_keep(file, 0);
    if (file->fd >= 0)
        close(file->fd);
    free(file->path);
    free(file);
}

/* At once, since the inherited descriptor would keep a dead parent's places, and the child may soon give up
 * the rights that it needs to open the file. */
void place_file_forked(place_file_t *file)
{
    if (file->fd >= 0)
        close(file->fd);
    *file = (place_file_t){.fd = open_path(file->path, 0), .path = file->path, .seat = -1};
}

pool_status_t place_file_set_limit(place_file_t *file, size_t limit, pool_error_t *error)
{
    size_t before = 0;
    pool_status_t status = read_limit(file, &before, error);
    return status == POOL_OK && before != limit ? write_header(file, limit, error) : status;
}

/* Finds the lowest run of places from `from` on that another pool holds. False if there is none. */
static bool find_taken(const place_file_t *file, size_t from, size_t *start, size_t *end)
{
    /* The kernel names any lock in the range, so the range shrinks until there is none before the last. */
    *start = *end = MOST_PLACES;
    while (*start > from) {
        struct flock lock = {
            .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = (off_t)from, .l_len = (off_t)(*start - from)};
        if (fcntl(file->fd, F_OFD_GETLK, &lock) != 0 || lock.l_type == F_UNLCK)
            break;
        *start = (size_t)later(lock.l_start, (int64_t)from);
        *end = lock.l_len > 0 ? (size_t)earlier(lock.l_start + lock.l_len, MOST_PLACES) : MOST_PLACES;
    }
    return *start < MOST_PLACES;
}

static size_t count_in_use(const place_file_t *file)
{
    size_t count = file->held;
    for (size_t start, end = 0; find_taken(file, end, &start, &end);)
        count += end - start;
    return count;
}

/* The pool with fewer places goes first, and then the one that asked first. One that does not ask goes last. */
static bool goes_before(const request_t *other, int other_seat, const place_file_t *file)
{
    if (file->request.wanted == 0 || other->held != file->held)
        return file->request.wanted == 0 || other->held < file->held;
    return other->since != file->request.since ? other->since < file->request.since : other_seat < file->seat;
}

static void note_request(const place_file_t *file, const request_t *request, int seat, int64_t now, survey_t *survey)
{
    bool fresh = request->renewed_at > now - REQUEST_LIFE && request->renewed_at < now + REQUEST_LIFE;
    if (seat == file->seat || request->wanted == 0 || !fresh || request->since < 0)
        return;
    survey->wanted += (size_t)earlier(request->wanted, MOST_PLACES);
    survey->ahead += goes_before(request, seat, file);
    if (request->held < survey->fewest)
        survey->fewest = request->held;
    if (request->held == 0) {
        survey->with_none++;
        survey->longest_wait = later(survey->longest_wait, now - request->since);
    }
}

static off_t offset_of_seat(int seat)
{
    return (off_t)(sizeof(header_t) + sizeof(place_note_t) + (size_t)seat * sizeof(request_t));
}

pool_status_t place_file_survey(place_file_t *file, survey_t *survey, pool_error_t *error)
{
    *survey = (survey_t){.fewest = SIZE_MAX};
    if (file->fd < 0 && (file->fd = open_path(file->path, 0)) < 0)
        return fail_to_use(file->path, error);
    pool_status_t status = read_limit(file, &survey->limit, error);
    if (status != POOL_OK)
        return status;
    survey->in_use = count_in_use(file);
    survey->above_limit = file->held;
    for (size_t place = 0; place < survey->limit; place++)
        survey->above_limit -= file->is_mine[place];

    enum { AT_ONCE = 128 };
    request_t requests[AT_ONCE];
    int64_t now = clock_read(CLOCK_REALTIME);
    for (int seat = 0, count = AT_ONCE; seat < MOST_SEATS && count == AT_ONCE; seat += count) {
        count = (int)(pread(file->fd, requests, sizeof requests, offset_of_seat(seat)) / (ssize_t)sizeof *requests);
        for (int i = 0; i < count; i++)
            note_request(file, &requests[i], seat + i, now, survey);
    }
    return POOL_OK;
}

/* Renews only now and then, since a pool that asks calls this every few milliseconds. */
void place_file_ask(place_file_t *file, size_t count)
{
    request_t *request = &file->request;
    int64_t now = clock_read(CLOCK_REALTIME);
    bool same = request->held == file->held && (request->wanted > 0) == (count > 0);
    if (count == 0 ? request->wanted == 0 : same && llabs(now - request->renewed_at) < REQUEST_LIFE / 10)
        return;
    for (int seat = 0; file->seat < 0 && seat < MOST_SEATS; seat++)
        if (set_lock(file, FIRST_SEAT + (size_t)seat, F_WRLCK))
            file->seat = seat;
    *request = (request_t){same ? request->since : now, now, (uint32_t)file->held, (uint32_t)count};
    /* A request that fails only loses its turn. */
    if (file->seat < 0 || !write_part(file, request, sizeof *request, offset_of_seat(file->seat)))
        request->wanted = 0;
}

void place_file_read_note(const place_file_t *file, place_note_t *note)
{
    if (pread(file->fd, note, sizeof *note, sizeof(header_t)) != sizeof *note)
        memset(note, 0, sizeof *note);
    note->text[sizeof note->text - 1] = '\0';
}

void place_file_write_note(const place_file_t *file, const place_note_t *note)
{
    write_part(file, note, sizeof *note, sizeof(header_t));
}

size_t place_file_held(const place_file_t *file)
{
    return file->held;
}

bool place_file_take(place_file_t *file, size_t limit)
{
    size_t place = 0;
    while (place < limit && (file->is_mine[place] || !set_lock(file, place, F_WRLCK)))
        place++;
    if (place == limit)
        return false;
    file->is_mine[place] = true;
    file->held++;
    /* After the limit was lowered, others may still hold places above it. */
    size_t start, end;
    if (!find_taken(file, limit, &start, &end) || count_in_use(file) <= limit)
        return true;
    set_lock(file, place, F_UNLCK);
    file->is_mine[place] = false;
    file->held--;
    return false;
}

void place_file_keep(place_file_t *file, size_t count)
{
    for (; file->held > count; file->held--) {
        bool *highest = memrchr(file->is_mine, true, sizeof file->is_mine);
        *highest = false;
        set_lock(file, (size_t)(highest - file->is_mine), F_UNLCK);
    }
}
