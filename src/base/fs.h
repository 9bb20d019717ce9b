/* Files. These mirror system calls: failure is -1 or NULL with errno set. */
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <stdbool.h>

#include "base/buffer.h"

/* Replaces `out` with the rest of the file. More than `limit` bytes is EFBIG. */
int fs_read_fd(int fd, size_t limit, struct buffer *out);

/* The same for a small file of the kernel's, by formatted path. */
printf_like(2, 3) int fs_read(struct buffer *out, const char *format, ...);

/* open(), close-on-exec, by formatted path. */
printf_like(2, 3) int fs_open(int flags, const char *format, ...);

/*
 * Opens the regular file behind an O_PATH descriptor for reading. Anything else is EINVAL and is
 * never opened: a FIFO would block, and a device would act.
 */
int fs_reopen_regular(int path_fd);

/* An O_PATH descriptor, with `root` as "/": no symlink and no ".." leads out of it. */
int fs_find_in_root(int root, const char *path);

/* The two above together. */
printf_like(2, 3) int fs_open_in_root(int root, const char *format, ...);

/* opendir(), with `root` as "/". */
DIR *fs_list_in_root(int root, const char *path);

/* The path that a descriptor was opened by. `path` takes PATH_MAX bytes. */
int fs_path_of(int fd, char *path);

int fs_write_all(int fd, const void *bytes, size_t size);

/* With all that lead to it. It may exist already. */
int fs_make_directories(const char *path, mode_t mode);

/* Whether `path` is `ancestor` or lies below it. Both are absolute and normalised. */
bool fs_path_within(const char *path, const char *ancestor);

/* Cuts the last component off in place; false at "/". */
bool fs_path_up(char *path);
