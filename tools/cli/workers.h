/* Spreads checks and builds over processes. Drivers compile one program at a time in each process,
 * so threads would gain nothing, and a kernel that crashes ends only its own worker. */
#ifndef CLDF_CLI_WORKERS_H
#define CLDF_CLI_WORKERS_H

#include "command.h"
#include "verify/runner.h"

typedef struct task {
    const verify_case *test;
    const char *path;      /* NULL: the library's choice. */
    const cldf_knob *knob; /* Optional. Takes this choice, for this task alone. */
    int choice;
} task;

extern struct crew {
    int64_t jobs; /* 0: this process does the work. */
    task *tasks;  /* Each worker takes a stretch, so neighbours should share their programs. */
    int64_t count, finished;
    int lost; /* Workers that died with no task to blame. */
    char device_name[CLDF_LABEL_SIZE];
} crew;

/* Reads --jobs. With `many`, the default is the cores, up to what any GPU holds contexts for. */
void workers_configure(bool many);
void workers_add(task item);
/* Checks each task, and calls on_done in this process. A task that kills its worker has failed. */
void workers_check(void (*on_done)(const task *done, const verify_verdict *verdict));
/* With several jobs, builds the tasks' kernels into the disk cache. Then forgets the tasks. It
 * reports no failure: each comes up again when its problem is measured. */
void workers_build(void);

#endif
