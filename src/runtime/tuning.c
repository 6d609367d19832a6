#include "runtime/tuning.h"

#include "base/error.h"
#include "runtime/embedded.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const cldf_choice cldf_no_or_yes[2] = {{{0}}, {{1}}};

static cldf_setting *find(const cldf_tuning *tuning, const char *name)
{
    for (size_t i = 0; i < tuning->count; i++)
        if (strcmp(tuning->settings[i].name, name) == 0)
            return &tuning->settings[i];
    return NULL;
}

static bool is_offered(const cldf_knob *knob, cldf_choice choice)
{
    for (int i = 0; i < knob->choice_count; i++)
        if (memcmp(&knob->choices[i], &choice, sizeof choice) == 0)
            return true;
    return false;
}

/* Looks in the library's own file for a class of devices, which is spelled as `tune` writes. */
static bool find_default(const char *devices, const cldf_knob *knob, cldf_choice *choice)
{
    char file[CLDF_LABEL_SIZE], start[CLDF_KNOB_NAME_SIZE + 8];
    (void)snprintf(file, sizeof file, "tuning/%s.tuning", devices);
    (void)snprintf(start, sizeof start, "\n%s =", knob->name);
    const char *line = NULL;
    for (size_t i = 0; i < cldf_source_count && !line; i++)
        if (strcmp(cldf_sources[i].name, file) == 0)
            line = strstr(cldf_sources[i].text, start);
    if (!line)
        return false;
    const char *rest = line + strlen(start);
    *choice = (cldf_choice){{0}};
    for (int i = 0; i < CLDF_CHOICE_VALUES && *rest == ' '; i++) {
        char *end = NULL;
        choice->value[i] = (int)strtol(rest, &end, 10);
        rest = end;
    }
    return is_offered(knob, *choice);
}

cldf_choice cldf_tuning_get(const cldf_tuning *tuning, const cldf_device *device,
                            const cldf_knob *knob)
{
    static const char *const families[CLDF_FAMILY_COUNT] = {
        [CLDF_FAMILY_GPU] = "gpu", [CLDF_FAMILY_NVIDIA] = "nvidia", [CLDF_FAMILY_CPU] = "cpu"};
    if (tuning->observe)
        tuning->observe(tuning->observe_user, knob);
    const cldf_setting *setting = find(tuning, knob->name);
    if (setting && is_offered(knob, setting->choice))
        return setting->choice;
    /* The last two characters of AMD's targets number the chips of one generation. */
    char generation[CLDF_ARCHITECTURE_SIZE] = "";
    if (strncmp(device->architecture, "gfx", 3) == 0)
        (void)snprintf(generation, sizeof generation, "%.*s", (int)strlen(device->architecture) - 2,
                       device->architecture);
    cldf_choice choice;
    if (find_default(device->architecture, knob, &choice) ||
        find_default(generation, knob, &choice) ||
        find_default(families[device->family], knob, &choice))
        return choice;
    return knob->choices[knob->standard];
}

cldf_status cldf_tuning_set(cldf_tuning *tuning, const char *name, cldf_choice choice)
{
    const size_t length = strlen(name);
    if (length >= CLDF_KNOB_NAME_SIZE)
        return cldf_invalid("the setting name \"%s\" has more than %d characters", name,
                            CLDF_KNOB_NAME_SIZE - 1);
    cldf_setting *setting = find(tuning, name);
    if (!setting) {
        cldf_setting *grown = realloc(tuning->settings, (tuning->count + 1) * sizeof *grown);
        if (!grown)
            return cldf_fail(CLDF_ERROR_MEMORY, "out of host memory for the setting %s", name);
        tuning->settings = grown;
        setting = &grown[tuning->count++];
        memset(setting, 0, sizeof *setting);
        memcpy(setting->name, name, length);
    }
    setting->choice = choice;
    return CLDF_OK;
}

void cldf_tuning_unset(cldf_tuning *tuning, const char *name)
{
    cldf_setting *setting = find(tuning, name);
    if (!setting)
        return;
    const cldf_setting *last = &tuning->settings[--tuning->count];
    memmove(setting, setting + 1, (size_t)(last - setting) * sizeof *setting);
}

bool cldf_tuning_unset_switches(cldf_tuning *tuning)
{
    const size_t before = tuning->count;
    for (size_t i = before; i-- > 0;)
        if (strncmp(tuning->settings[i].name, CLDF_SWITCH_PREFIX, strlen(CLDF_SWITCH_PREFIX)) == 0)
            cldf_tuning_unset(tuning, tuning->settings[i].name);
    return tuning->count < before;
}

void cldf_tuning_free(cldf_tuning *tuning)
{
    free(tuning->settings);
    tuning->settings = NULL;
    tuning->count = 0;
}
