/* The cldeform command: finds the subcommand. */
#include "command.h"

#include "system/system.h"

#include <stdio.h>
#include <string.h>

static const struct {
    const char *name;
    unsigned bit;
    void (*run)(void);
    const char *summary, *about;
} commands[] = {
    {"info", INFO, command_info, "List the devices and what each offers",
     "List a back end's devices, what each offers, and the operators' paths.\n\nExamples:\n"
     "  cldeform info\n"
     "  cldeform info --backend cuda\n"},
    {"run", RUN, NULL, "Run an operator on .npy files", NULL},
    {"check", CHECK, command_check, "Compare every path on this device with the reference",
     "Run every path that the device offers against a double-precision reference: on a fixed\n"
     "list of cases, on random ones, or on the layers of a file.\n\nExamples:\n"
     "  cldeform check --device gpu\n"
     "  cldeform check --op deform-conv --dtype f16 --random 1000\n"
     "  cldeform check --layers tools/layers/conv.csv --name resnet-c3 --layout nhwc\n"
     "  cldeform check --path portable --case 'op=deform-conv c=8 in=9x11 pad=1'\n"},
    {"bench", BENCH, command_bench, "Time the layers of a file",
     "Time the forward and backward calls of each layer in a file, by default in f32 and NCHW,\n"
     "or of one case. A LIST has commas between its values; each combination runs.\n\nExamples:\n"
     "  cldeform bench --layers tools/layers/conv.csv --dtype f16 --layout nhwc\n"
     "  cldeform bench --layers tools/layers/conv.csv --name 'resnet-*' --profile\n"
     "  cldeform bench --case 'op=max-pool n=8 c=64 in=112x112 stride=2 pad=1' --json\n"},
    {"tune", TUNE, command_tune, "Find this device's fastest tile sizes, and save them",
     "Measure the library's tile sizes on this device, and save the fastest. By default it\n"
     "uses built-in layers in both layouts, in f32 and, on a GPU, f16. It also tries the\n"
     "matrix engine of an AMD or Intel GPU, and turns it on if it is right and faster.\n"
     "\nExamples:\n"
     "  cldeform tune --out my-gpu.tuning\n"
     "  cldeform tune --layers my-model.csv --dtype f16 --out my-gpu.tuning\n"},
    {"report", REPORT, command_report, "Save what this device does, to attach to an issue",
     "Write one file with the devices and drivers, the quick check's results, and a short\n"
     "benchmark of each engine. It holds no paths, user name or host name, and nothing is sent.\n"
     "--case checks and times one convolution instead.\n\nExamples:\n"
     "  cldeform report --out report.txt\n"
     "  cldeform report --device 1 --out report.txt\n"},
    {"worker", WORKER, command_worker, NULL, "Serves check, bench and tune, which start it.\n"},
};

static void print_help(FILE *stream)
{
    fputs("Deformable convolution, its relatives and max pooling on OpenCL and CUDA.\n\n"
          "Usage: cldeform COMMAND [OPTIONS]\n\nCommands:\n",
          stream);
    for (size_t i = 0; commands[i].summary; i++)
        fprintf(stream, "  %-8s%s\n", commands[i].name, commands[i].summary);
    fputs("\nExamples:\n  cldeform check --quick\n  cldeform bench --help\n  cldeform --version\n",
          stream);
}

int main(int argc, char **argv)
{
    system_start(argv[0]);
    if (argc > 2 && strcmp(argv[1], REPORT_PART) == 0) {
        report_part_begin(argv[2]);
        argc -= 2;
        argv += 2;
    }
    const char *name = argc > 1 ? argv[1] : "";
    size_t i = 0;
    while (i < CLDF_COUNT(commands) && strcmp(name, commands[i].name) != 0)
        i++;
    command_name = i < CLDF_COUNT(commands) ? name : NULL;
    if (command_name && commands[i].run) {
        options_parse(commands[i].bit, commands[i].about, argc - 1, argv + 1);
        commands[i].run();
    } else if (command_name) {
        command_run(argc - 1, argv + 1);
    } else if (strcmp(name, "--version") == 0) {
        const uint32_t version = cldf_version();
        printf("cldeform %u.%u.%u\n", version >> 16, (version >> 8) & 0xFF, version & 0xFF);
    } else if (option_matches("--help,-h,help", name)) {
        print_help(stdout);
    } else {
        print_help(stderr);
        if (argc > 1)
            say("there is no command \"%s\"", name);
        leave(EXIT_USAGE);
    }
    leave(0);
}
