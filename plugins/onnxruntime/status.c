/* Errors and log lines, in ONNX Runtime's forms. */
#include "node.h"

#include <stdarg.h>
#include <stdio.h>

enum { LONGEST_TEXT = 2048 };

/* Sessions share a cldf_context, whose log function learns only the thread that it serves. */
static _Thread_local const OrtKernelContext *current_run;

OrtStatus *fail(OrtErrorCode code, const char *format, ...)
{
    char text[LONGEST_TEXT];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return ort->CreateStatus(code, text);
}

OrtStatus *from_cldeform(cldf_status status)
{
    if (status == CLDF_OK)
        return NULL;
    return ort->CreateStatus(status == CLDF_ERROR_INVALID ? ORT_INVALID_ARGUMENT : ORT_FAIL,
                             cldf_last_error());
}

bool succeeded(OrtStatus *status)
{
    const bool is_success = !status;
    ort->ReleaseStatus(status);
    return is_success;
}

void log_to(const OrtKernelContext *context)
{
    current_run = context;
}

void log_line(OrtLoggingLevel level, const char *format, ...)
{
    const OrtLogger *logger = NULL;
    if (!current_run || !succeeded(ort->KernelContext_GetLogger(current_run, &logger)))
        return;
    char text[LONGEST_TEXT];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    succeeded(ort->Logger_LogMessage(logger, level, text, ORT_TSTR("cldeform"), 0, "cldeform"));
}
