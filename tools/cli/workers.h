/* Spreads checks and builds over processes. Drivers compile one program at a time in each process,
 * so threads would gain nothing, and a kernel that crashes ends only its own worker. */
#ifndef CLDF_CLI_WORKERS_H
#define CLDF_CLI_WORKERS_H

#include "session.h"
#include "verify/compare.h"

enum { MAX_WORKERS = 256 };

typedef struct task {
    const verify_case *test;
    const char *path;      /* NULL: the library's choice. */
    const cldf_knob *knob; /* Optional. Takes this choice, for this task alone. */
    int choice;
} task;

typedef struct crew crew;
struct crew {
    const session_options *options;
    int64_t jobs;    /* 0: the calling process does the work. */
    bool only_build; /* Fill the disk cache, and run nothing. */
    task *tasks;     /* Each worker takes a stretch, so neighbours should share their programs. */
    int64_t count;
    /* Called in this process after each task. A task that kills its worker has failed. */
    void (*on_done)(const crew *self, const task *done, const verify_verdict *verdict);
    void *user;

    int64_t finished;
    char device_name[CLDF_LABEL_SIZE];
};

/* The cores, up to a number of contexts that any GPU holds. */
int64_t workers_default_count(void);
void workers_add(crew *team, task item);
/* Frees the tasks. Fails if some could not be started, or if a worker died between two. */
cldf_status workers_run(crew *team);

#endif
