// hipRAND's generators, for kernels.
#pragma once
#include <anyhip/hide_macros.h>

#ifndef __HIPCC_RTC__
#include <hiprand/hiprand.h>
#endif

#define ANYHIP_RAND(name) hiprand##name
#include <anyhip/random/device_calls.h>

#include <anyhip/restore_macros.h>
