/* Has Intel's graphics compiler turn SPIR-V into a GPU's machine code, as the driver does. Debian
 * 12's ocloc could ask it too, but knows no GPU after Ponte Vecchio.
 *
 * Usage: igc INPUT OUTPUT PRODUCT_FAMILY CORE_FAMILY DEVICE_ID REVISION IP_VERSION OPTIONS */
#include <cif/common/cif_main.h>
#include <fstream>
#include <iostream>
#include <iterator>
#include <ocl_igc_interface/igc_ocl_device_ctx.h>
#include <string>

extern "C" CIF::CIFMain *CIFCreateMain();

static void describe(IGC::IgcOclDeviceCtxTagOCL &device, char **numbers)
{
    const auto number = [&](int i) { return std::stoul(numbers[i], nullptr, 0); };
    const auto platform = device.GetPlatformHandle();
    platform->SetProductFamily(number(0));
    platform->SetRenderCoreFamily(number(1));
    platform->SetDeviceID(number(2));
    platform->SetRevId(number(3));
    platform->SetRenderBlockID(number(4));

    /* A work-group must fit one core's threads. */
    const int cores = 32, units_per_core = 16, threads_per_unit = 8;
    const auto system = device.GetGTSystemInfoHandle();
    system->SetSliceCount(1);
    system->SetSubSliceCount(cores);
    system->SetDualSubSliceCount(cores);
    system->SetMaxEuPerSubSlice(units_per_core);
    system->SetEUCount(cores * units_per_core);
    system->SetThreadCount(cores * units_per_core * threads_per_unit);
}

int main(int argc, char **argv)
{
    if (argc != 9)
        return 2;
    std::ifstream input(argv[1], std::ios::binary);
    const std::string spirv(std::istreambuf_iterator<char>(input), {});

    CIF::CIFMain *library = CIFCreateMain();
    const auto buffer = [&](const std::string &bytes) {
        return CIF::Builtins::CreateConstBuffer(library, bytes.data(), bytes.size());
    };
    const auto device = library->CreateInterface<IGC::IgcOclDeviceCtxTagOCL>();
    describe(*device, argv + 3);
    const auto result =
        device->CreateTranslationCtx(IGC::CodeType::spirV, IGC::CodeType::oclGenBin)
            ->Translate(buffer(spirv).get(), buffer("").get(), buffer(argv[8]).get(), nullptr, 0);

    const auto log = result->GetBuildLog(), binary = result->GetOutput();
    std::cerr.write(log->GetMemory<char>(), log->GetSizeRaw());
    std::ofstream(argv[2], std::ios::binary).write(binary->GetMemory<char>(), binary->GetSizeRaw());
    return !result->Successful();
}
