/* Programs define macros such as `Real` ahead of the vendors' headers, which have no such names. Ours
   have, so they set the program's aside between this header and restore_macros.h. Pairs may nest. */
#ifndef ANYHIP_PLAIN_NAMES
/* clang-format off */
#define ANYHIP_PLAIN_NAMES(DO) \
  DO(Base) DO(Bias) DO(Bits) DO(Bound) DO(Byte) DO(Bytes) DO(Channel) DO(Complex) DO(Constant) DO(Count) DO(Depth) \
  DO(Element) DO(Engine) DO(Error) DO(Field) DO(Flags) DO(Float8) DO(Format) DO(Function) DO(Global) DO(Gradient) \
  DO(Group) DO(Half) DO(Height) DO(Infinity) DO(Integer) DO(Kernel) DO(Kind) DO(Lanes) DO(Layout) DO(Local) \
  DO(Memory) DO(Mode) DO(Name) DO(Nan) DO(Number) DO(One) DO(Pair) DO(Rank) DO(Real) DO(Result) DO(Scalar) \
  DO(Shape) DO(Size) DO(Start) DO(State) DO(Step) DO(Sum) DO(Target) DO(Texel) DO(Tile) DO(Two) DO(Type) DO(Value) \
  DO(Vector) DO(Width) DO(Word)
/* clang-format on */
#define ANYHIP_PRAGMA(text) _Pragma(#text)
#endif

#define ANYHIP_PUSH(name) ANYHIP_PRAGMA(push_macro(#name))
ANYHIP_PLAIN_NAMES(ANYHIP_PUSH)
#undef ANYHIP_PUSH

#undef Base
#undef Bias
#undef Bits
#undef Bound
#undef Byte
#undef Bytes
#undef Channel
#undef Complex
#undef Constant
#undef Count
#undef Depth
#undef Element
#undef Engine
#undef Error
#undef Field
#undef Flags
#undef Float8
#undef Format
#undef Function
#undef Global
#undef Gradient
#undef Group
#undef Half
#undef Height
#undef Infinity
#undef Integer
#undef Kernel
#undef Kind
#undef Lanes
#undef Layout
#undef Local
#undef Memory
#undef Mode
#undef Name
#undef Nan
#undef Number
#undef One
#undef Pair
#undef Rank
#undef Real
#undef Result
#undef Scalar
#undef Shape
#undef Size
#undef Start
#undef State
#undef Step
#undef Sum
#undef Target
#undef Texel
#undef Tile
#undef Two
#undef Type
#undef Value
#undef Vector
#undef Width
#undef Word
