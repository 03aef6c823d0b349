"""The options of hiprtc and NVRTC, in clang's spelling. Clang names any that it does not know.

Those that name a target or set the precision need no rule: the front end reads them as they are.
"""

import re
from collections.abc import Iterable, Iterator

# A pattern for the whole option, and the words that stand for it.
_RULES = (
    (r"(?:--include-path[= ]|-I[= ]?) *(.+)", (r"-I\1",)),
    (r"(?:--define-macro[= ]|-D[= ]) *(.+)", (r"-D\1",)),
    (r"(?:--undefine-macro[= ]|-U[= ]) *(.+)", (r"-U\1",)),
    (r"(?:--pre-include|-include)[= ] *(.+)", ("-include", r"\1")),
    (r"--?std[= ](.+)", (r"-std=\1",)),
    (r"--?(device-c|dc|(relocatable-device-code|rdc)=true)", ("-fgpu-rdc",)),
    (
        r"-D__HIPRTC_PTRDIFF_T_IS_LONG_LONG__(=1)?",
        (r"\g<0>", "-U__PTRDIFF_TYPE__", "-D__PTRDIFF_TYPE__=long long"),
    ),
    (r"--?(device-debug|G)", ("-G",)),
    (r"--disable-warnings", ("-w",)),
    # These tune a vendor's code generator or ask for what clang always does.
    (r"--?(maxrregcount|Xptxas|ptxas-options|dopt)[= ].*", ()),
    (r"--?(relocatable-device-code|rdc|diag-\w+)=.*", ()),
    (r"--?(device-w|dw|generate-line-info|lineinfo|restrict|minimal)", ()),
    (r"--?(default-device|device-as-default-execution-space|extra-device-vectorization)", ()),
    (r"--?(device-int128|no-source-include|Wno-deprecated-gpu-targets|save-temps)", ()),
    (r"--?(device-float128|display-error-number|err-no|no-display-error-number|no-err-no)", ()),
    (r"--?(no-cache|pch|dlink-time-opt|dlto|gen-opt-lto|extensible-whole-program|ewp)", ()),
    (r"--?(builtin-move-forward|builtin-initializer-list|Ofast-compile|Ofc|split-compile)=.*", ()),
    (r"--?(brief-diag(nostics)?|jump-table-density|jtd|optimization-info|opt-info)=.*", ()),
    (r"--?(frandom-seed|device-stack-protector|pch-\w+|version-ident|dQ)=.*", ()),
    (r"-m(no-)?(unsafe-fp-atomics|amdgpu-ieee|cumode)|-mcode-object-version=.*", ()),
    (r"-mprintf-kind=hostcall|", ()),
)


def translate(options: Iterable[str]) -> Iterator[str]:
    for option in map(str.strip, options):
        for pattern, words in _RULES:
            if match := re.fullmatch(pattern, option):
                yield from map(match.expand, words)
                break
        else:
            yield option
