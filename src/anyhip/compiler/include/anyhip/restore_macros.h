/* Ends what hide_macros.h began. */
#define ANYHIP_POP(name) ANYHIP_PRAGMA(pop_macro(#name))
ANYHIP_PLAIN_NAMES(ANYHIP_POP)
#undef ANYHIP_POP
