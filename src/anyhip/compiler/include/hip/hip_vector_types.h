/* float4 and its kin. */
#pragma once

#include <anyhip/vector_types.h>
