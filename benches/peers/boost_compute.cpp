// One start of an app through Boost.Compute's offline cache, which lives under $HOME.
// contender.rs describes the arguments and the output.

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>
#include <string>
#include <vector>

static std::string read_file(const char *path)
{
    std::ifstream input(path, std::ios::binary | std::ios::ate);
    std::string bytes(input.tellg(), '\0');
    input.seekg(0).read(bytes.data(), bytes.size());
    return bytes;
}

static bool compiled = false;
// The file that is being built.
static std::string file;

// Stands between Boost.Compute and the driver, to notice a miss and to answer it with the seed.
static cl_program create_from_source(
    cl_context context, cl_uint count, const char **texts, const size_t *lengths, cl_int *status)
{
    compiled = true;
    const char *seeds = std::getenv("PEER_SEEDS");
    if (!seeds)
        return clCreateProgramWithSource(context, count, texts, lengths, status);
    cl_device_id device = nullptr;
    clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof device, &device, nullptr);
    const std::string binary = read_file((seeds / std::filesystem::path(file).stem()).c_str());
    const size_t size = binary.size();
    auto start = reinterpret_cast<const unsigned char *>(binary.data());
    return clCreateProgramWithBinary(context, 1, &device, &size, &start, nullptr, status);
}

#define clCreateProgramWithSource create_from_source
#define BOOST_COMPUTE_USE_OFFLINE_CACHE
#include <boost/compute/core.hpp>

namespace compute = boost::compute;
using Clock = std::chrono::steady_clock;

int main(int argc, char **argv)
try {
    if (argc != 3 && argc != 7) {
        std::cerr << "usage: boost_compute FILES FOLDER [KERNEL ITEMS GROUP OUTPUT]\n";
        return 2;
    }
    const bool launches = argc == 7;
    const compute::device device = compute::system::devices().at(0);
    const compute::context context(device);
    compute::command_queue queue;
    compute::buffer buffer;
    std::vector<cl_uint> values(launches ? std::stoul(argv[4]) : 0);
    if (launches) {
        queue = compute::command_queue(context, device);
        const auto flags = CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR;
        buffer = compute::buffer(context, values.size() * sizeof(cl_uint), flags, values.data());
    }

    const auto started = Clock::now();
    const std::string options = std::string("-I ") + argv[2];
    std::vector<compute::program> programs;
    for (std::istringstream files(argv[1]); std::getline(files, file, ':');)
        programs.push_back(compute::program::build_with_source(read_file(file.c_str()), context, options));
    compute::kernel kernel;
    if (launches) {
        kernel = programs.back().create_kernel(argv[3]);
        kernel.set_arg(0, buffer);
        queue.enqueue_1d_range_kernel(kernel, 0, values.size(), std::stoul(argv[5])).wait();
    }
    const std::chrono::duration<double, std::milli> time = Clock::now() - started;

    if (launches) {
        queue.enqueue_read_buffer(buffer, 0, buffer.size(), values.data());
        std::ofstream(argv[6], std::ios::binary)
            .write(reinterpret_cast<const char *>(values.data()), buffer.size());
    }
    std::cout << time.count() << (compiled ? " compiled\n" : " loaded\n");
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
