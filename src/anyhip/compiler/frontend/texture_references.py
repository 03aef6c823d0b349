"""Makes each texture reference an ordinary device variable, which holds a texture object's handle.

clang marks references for NVIDIA's binding mechanism, which CUDA 12 dropped and the CPU lacks. This
works on the text of unoptimised IR, since the optimiser would fold a static one away.
"""

from __future__ import annotations

import re

_MARK = re.compile(r'(?m)^(!\d+ = )!\{ptr addrspace\(1\) (@\S+), !"texture", i32 1\}$')
_COPY = re.compile(r"call i64 @llvm\.nvvm\.texsurf\.handle\.internal\.p1\(([^@]*@[^)]+)\)")


def as_variables(text: str) -> str:
    if '!"texture", i32 1}' not in text:
        return text
    for _, name in _MARK.findall(text):
        definition = rf"(?m)^({re.escape(name)} = .*addrspace\(1\)) .*global i64 undef(.*)align \d+"
        text = re.sub(definition, r"\1 externally_initialized global i64 0\2align 8", text)
    text = re.sub(r"(?m)^!nvvm\.annotations = .*", "", _MARK.sub(r"\1!{}", text))
    return _COPY.sub(r"load i64, \1, align 8", text)
