// hipFloatComplex and hipDoubleComplex.
#pragma once

#include <anyhip/complex.h>

ANYHIP_COMPLEX(hip)
