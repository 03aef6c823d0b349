// hipRAND's generators, for kernels.
#pragma once

#ifndef __HIPCC_RTC__
#include <hiprand/hiprand.h>
#endif

#define ANYHIP_RAND(name) hiprand##name
#include <anyhip/random/device_calls.h>
