/* Tile sizes and other choices as data. A knob takes its value from the first of these that has
 * one.
 *
 *   1. The user's tuning file.
 *   2. cl/tuning/ARCHITECTURE.tuning, such as sm_89.tuning; for AMD also its generation's, such as
 *      gfx9.tuning.
 *   3. cl/tuning/nvidia.tuning or cpu.tuning, for the device's family.
 *   4. The knob's own standard choice. */
#ifndef CLDF_RUNTIME_TUNING_H
#define CLDF_RUNTIME_TUNING_H

#include "runtime/device.h"

enum { CLDF_CHOICE_VALUES = 4, CLDF_KNOB_NAME_SIZE = 64 };

/* How the name of each engine's switch starts. */
#define CLDF_SWITCH_PREFIX "conv.engine."

typedef struct cldf_choice {
    int value[CLDF_CHOICE_VALUES]; /* Unused entries are 0. */
} cldf_choice;

/* The choices of a knob that turns something off or on. */
extern const cldf_choice cldf_no_or_yes[2];

/* One decision that affects speed alone: every choice gives right results, though an engine's
 * switch has yet to show it. Knobs are static constants beside the code that reads them. Tuning
 * files store the name, so it never changes. */
typedef struct cldf_knob {
    const char *name;
    const cldf_choice *choices;
    int choice_count;
    int standard; /* The index of the choice for a GPU of which nothing is known. */
} cldf_knob;

typedef struct cldf_setting {
    char name[CLDF_KNOB_NAME_SIZE];
    cldf_choice choice;
} cldf_setting;

typedef struct cldf_tuning {
    cldf_setting *settings;
    size_t count;
    char device[CLDF_LABEL_SIZE]; /* The one that the file names, if it names one. */
    /* Optional. Told of each knob that a call reads, which is how a tuner finds them. */
    void (*observe)(void *user, const cldf_knob *knob);
    void *observe_user;
} cldf_tuning;

/* A setting counts only if it is one of the knob's choices. */
cldf_choice cldf_tuning_get(const cldf_tuning *tuning, const cldf_device *device,
                            const cldf_knob *knob);
/* Adds or replaces a setting. Not safe while calls run on the same context. */
cldf_status cldf_tuning_set(cldf_tuning *tuning, const char *name, cldf_choice choice);
/* Removes a setting, if there is one. The same holds. */
void cldf_tuning_unset(cldf_tuning *tuning, const char *name);
/* Removes every engine's switch, and returns whether there was one. */
bool cldf_tuning_unset_switches(cldf_tuning *tuning);
void cldf_tuning_free(cldf_tuning *tuning);

#endif
