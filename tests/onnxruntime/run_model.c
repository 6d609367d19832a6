/* Usage: run_model LIBRARY MODEL
 *
 * Uses the custom operators as a C program does, with nothing of cldeform linked. The model takes a
 * 2x2 image "x". Prints the first element of its output "y", from two sessions in turn, between
 * which the runtime closes the library. */
#include <onnxruntime_c_api.h>
#include <stdio.h>

static const OrtApi *ort;

static void check(OrtStatus *status)
{
    if (!status)
        return;
    fprintf(stderr, "%s\n", ort->GetErrorMessage(status));
    _Exit(1);
}

static float run(OrtSession *session)
{
    float image[] = {1, 2, 8, 16};
    OrtMemoryInfo *memory = NULL;
    OrtValue *x = NULL, *y = NULL;
    check(ort->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &memory));
    check(ort->CreateTensorWithDataAsOrtValue(memory, image, sizeof image, (int64_t[]){1, 1, 2, 2},
                                              4, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &x));
    check(ort->Run(session, NULL, (const char *[]){"x"}, (const OrtValue *[]){x}, 1,
                   (const char *[]){"y"}, 1, &y));
    void *data = NULL;
    check(ort->GetTensorMutableData(y, &data));
    const float first = *(float *)data;
    ort->ReleaseValue(y);
    ort->ReleaseValue(x);
    ort->ReleaseMemoryInfo(memory);
    return first;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    ort = OrtGetApiBase()->GetApi(ORT_API_VERSION);
    OrtEnv *env = NULL;
    check(ort->CreateEnv(ORT_LOGGING_LEVEL_WARNING, "run_model", &env));
    for (int turn = 0; turn < 2; turn++) {
        OrtSessionOptions *options = NULL;
        OrtSession *session = NULL;
        check(ort->CreateSessionOptions(&options));
        check(ort->RegisterCustomOpsLibrary_V2(options, argv[1]));
        check(ort->CreateSession(env, argv[2], options, &session));
        ort->ReleaseSessionOptions(options);
        printf("%g\n", run(session));
        ort->ReleaseSession(session);
    }
    ort->ReleaseEnv(env);
    return 0;
}
