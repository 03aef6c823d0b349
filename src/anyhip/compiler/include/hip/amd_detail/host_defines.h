#pragma once

#include <anyhip/qualifiers.h>
