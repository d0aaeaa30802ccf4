// A SYCL program with a device_global and a specialization constant, whose value is the first
// argument. Its runtime reaches the variable through functions that it asks the driver for.

#include <cstdio>
#include <cstdlib>
#include <sycl/sycl.hpp>

sycl::ext::oneapi::experimental::device_global<int> total;
constexpr sycl::specialization_id<int> factor{11};

int main(int, char **arguments) {
  sycl::queue queue{sycl::cpu_selector_v, sycl::property::queue::in_order()};
  int value = 100;
  queue.copy(&value, total);
  queue.submit([&](sycl::handler &handler) {
    handler.set_specialization_constant<factor>(std::atoi(arguments[1]));
    handler.single_task([](sycl::kernel_handler kernel) { total = total * kernel.get_specialization_constant<factor>(); });
  });
  queue.copy(total, &value).wait();
  std::printf("total = %d\n", value);
}
