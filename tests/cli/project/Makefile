HIPCC ?= /opt/rocm/bin/hipcc
FLAGS = -std=c++17 -Wall -Wextra -Werror -O3 --offload-arch=gfx90a -MMD -MP

program: main.o scale.o
	$(HIPCC) $(FLAGS) $^ -o $@ -L/opt/rocm/lib -lamdhip64
%.o: %.cpp
	$(HIPCC) $(FLAGS) -c $<
%.o: %.hip
	$(HIPCC) $(FLAGS) -c $< -o $@

-include *.d
