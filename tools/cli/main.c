/* The cldeform command: finds the subcommand and reports its outcome. */
#include "commands.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *program_name;

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} commands[] = {
    {"info", command_info, "List the devices and what each offers"},
    {"run", command_run, "Run an operator on .npy files"},
    {"check", command_check, "Compare every path on this device with the reference"},
    {"bench", command_bench, "Time the layers of a file"},
    {"tune", command_tune, "Find this device's fastest tile sizes, and save them"},
};

static void print_help(FILE *stream)
{
    fputs("Deformable convolution, its relatives and max pooling on OpenCL and CUDA.\n\n"
          "Usage: cldeform COMMAND [OPTIONS]\n\nCommands:\n",
          stream);
    for (size_t i = 0; i < CLDF_COUNT(commands); i++)
        fprintf(stream, "  %-7s%s\n", commands[i].name, commands[i].summary);
    fputs("\nExamples:\n"
          "  cldeform info\n"
          "  cldeform check --device gpu\n"
          "  cldeform run deform-conv --input x.npy --offset o.npy --weight w.npy --out results\n"
          "  cldeform bench --layers tools/layers/conv.csv --dtype f16 --layout nhwc\n"
          "  cldeform tune --out my-gpu.tuning\n\n"
          "`cldeform COMMAND --help` lists a command's options. --version prints the version.\n",
          stream);
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    const char *name = argv[1];
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0) {
        print_help(stdout);
        return EXIT_SUCCESS;
    }
    if (strcmp(name, "--version") == 0) {
        const uint32_t version = cldf_version();
        printf("cldeform %u.%u.%u\n", version >> 16, (version >> 8) & 0xFF, version & 0xFF);
        return EXIT_SUCCESS;
    }
    if (strcmp(name, "worker") == 0)
        return command_worker(argc - 1, argv + 1);
    for (size_t i = 0; i < CLDF_COUNT(commands); i++) {
        if (strcmp(name, commands[i].name) == 0)
            return commands[i].run(argc - 1, argv + 1);
    }
    fprintf(stderr, "cldeform: there is no command \"%s\"\nSee `cldeform --help`.\n", name);
    return EXIT_USAGE;
}

int main(int argc, char **argv)
{
    program_name = argv[0];
    const int exit_status = dispatch(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        fputs("cldeform: standard output could not be written\n", stderr);
        return EXIT_FAILURE;
    }
    return exit_status;
}
