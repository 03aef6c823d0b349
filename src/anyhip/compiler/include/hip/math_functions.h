/* Part of the kernel language, under a name that programs include. */
#pragma once

#include <anyhip/language.h>
