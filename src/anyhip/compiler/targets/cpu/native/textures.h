// Textures and surfaces on the CPU, with the arithmetic that NVIDIA's texture units show.
//
// It is compiled with each kernel, so the code is kept short: one loop visits the texels of any
// filter, and branches on the descriptor, which all lanes normally share.
#pragma once

#include <anyhip/sampling_primitives.h>

#define HELPER __attribute__((device, always_inline)) inline

// A descriptor is the runtime's memory and never changes under a kernel. These calls stay opaque
// while the kernel is optimised and instrumented, and then textures.py makes loads of them.
extern "C" __ANYHIP_PURE int __anyhip_descriptor_word(unsigned long long descriptor, int index);
extern "C" __ANYHIP_PURE char* __anyhip_descriptor_address(unsigned long long descriptor, int index);
// Faults the device, with these words after the kernel's name.
extern "C" __ANYHIP_EFFECT __attribute__((noreturn)) void __anyhip_misuse(const char* what);

namespace textures {

// backend/cpu/textures.py writes these words, and after them the addresses.
enum Field {
  state,
  calls,  // A bit for each shape of call that finds texels, and then `has_layers`.
  width,
  height,
  depth,       // Or the number of layers, or of cubes.
  row_texels,  // 0 if rows have no gaps.
  texel_bytes,
  channel_bits,
  channels,
  decoding,
  address_modes,
  is_linear = address_modes + 3,
  is_normalized,
  is_seamless,
  has_linear_levels,
  anisotropy,  // At least 1.
  level_bias,  // These three count 256ths.
  lowest_level,
  highest_level,
  border_colour,
  field_count = border_colour + 4,
};
enum { has_layers = 1 << 8, most_levels = 18 };
enum { srgb_table = (field_count + 1) / 2, level_addresses };
enum State { live_texture = 0x7E870001, live_surface, destroyed };
enum AddressMode { wrap, clamp, mirror, border };
enum Decoding { as_signed, as_unsigned, as_float, as_half, signed_normalized, unsigned_normalized, srgb };

HELPER int bounded(int value, int low, int high) {
  return __builtin_elementwise_max(__builtin_elementwise_min(value, high), low);
}
HELPER float bounded(float value, float low, float high) {
  value = value > low ? value : low;
  return value < high ? value : high;
}
HELPER int floor_of(float value) { return int(__builtin_floorf(value)); }
HELPER float float_of(unsigned word) { return __builtin_bit_cast(float, word); }
HELPER unsigned word_of(float value) { return __builtin_bit_cast(unsigned, value); }

struct Descriptor {
  HELPER Descriptor(unsigned long long handle, State wanted) : handle(handle) {
    const int found = handle >> 16 ? (*this)[state] : 0;
    if (found == wanted) return;
    __anyhip_misuse(found == destroyed       ? "used a texture or surface that has been destroyed"
                    : wanted == live_texture ? "sampled something that is no texture, or a reference that is not bound"
                                             : "used something that is no surface");
  }
  HELPER int operator[](int field) const { return __anyhip_descriptor_word(handle, field); }
  HELPER char* address(int index) const { return __anyhip_descriptor_address(handle, index); }
  HELPER int size(Field field, int level) const { return __builtin_elementwise_max((*this)[field] >> level, 1); }

  unsigned long long handle;
};

// Along one axis: the two neighbouring texels, each -1 if it is the border, and the second's weight in 256ths.
struct Neighbours {
  int first, second, weight;
};

// A coordinate in 512ths of a texel. For `mirror` it runs over two sizes.
HELPER int position(float x, int size, int mode, bool normalized) {
  x = __builtin_fabsf(x) >= __FLT_MIN__ ? x : 0;
  if (!normalized) return floor_of(bounded(x, -2.f, 0x1p21f) * 512);
  const bool repeats = mode == wrap || mode == mirror;
  if (repeats) x = __builtin_fabsf(x) < 0x1p24f ? x - 2 * __builtin_truncf(x / 2) : 0;
  // It becomes a fraction of 21 bits, or of 23 in a very wide texture, before it is scaled.
  int fraction = floor_of(bounded(x, -2.f, 2.f) * 0x1p23f) & (size > 65536 ? -1 : size > 32768 ? -2 : -4);
  fraction &= mode == wrap ? (1 << 23) - 1 : mode == mirror ? (1 << 24) - 1 : -1;
  return (fraction >> 14) * size + int(unsigned(fraction & 0x3FFF) * size >> 14);
}

HELPER int fold(int index, int size, int mode) {
  if (mode == clamp) return bounded(index, 0, size - 1);
  if (mode == border) return index < size ? index | index >> 31 : -1;
  if (mode == wrap) return index < 0 ? size - 1 : index < size ? index : 0;
  return __builtin_elementwise_max(index < size ? index : 2 * size - 1 - index, 0);
}

// The first of the two texels around a position, in 256ths.
HELPER int between(int position) { return (position - 255) >> 1; }

HELPER Neighbours neighbours(float x, int size, int mode, bool normalized, bool linear, bool gathers) {
  int at = position(x, size, mode, normalized);
  at = linear ? between(at) : at >> 9 << 8;
  if (mode == clamp && !gathers) at = bounded(at, 0, (size - 1) << 8);
  return {fold(at >> 8, size, mode), fold((at >> 8) + 1, size, mode), at & 255};
}

// Splits a weight between two neighbours, and gives the share of one. Weights are whole 256ths at each step.
HELPER int share(int weight, int second_weight, bool is_second, int rounding = 128) {
  const int second = (weight * second_weight + rounding) >> 8;
  return is_second ? second : weight - second;
}

struct Vector {
  float x, y, z;
};

// A vector in the frame of a cube's face: x and y along the face, and z out of it.
HELPER Vector on_face(Vector v, int face) {
  const float sign = face & 1 ? -1 : 1;
  if (face < 2) return {-sign * v.z, -v.y, sign * v.x};
  return face < 4 ? Vector{v.x, sign * v.z, sign * v.y} : Vector{sign * v.x, -v.y, sign * v.z};
}

HELPER Vector off_face(Vector v, int face) {
  const float sign = face & 1 ? -1 : 1;
  if (face < 2) return {sign * v.z, -v.y, -sign * v.x};
  return face < 4 ? Vector{v.x, sign * v.z, sign * v.y} : Vector{sign * v.x, -v.y, sign * v.z};
}

HELPER int face_of(Vector v) {
  const float x = __builtin_fabsf(v.x), y = __builtin_fabsf(v.y), z = __builtin_fabsf(v.z);
  return z >= x && z >= y ? 4 + (v.z < 0) : y >= x ? 2 + (v.y < 0) : v.x < 0;
}

HELPER float across_face(float along, float out) { return out > 0 ? along / out * .5f + .5f : .5f; }

// Moves a texel that lies just off a face's edge onto the face beyond.
HELPER void cross_edge(int& x, int& y, int& face, int size) {
  const Vector v = off_face({float(2 * x + 1 - size), float(2 * y + 1 - size), float(size)}, face);
  face = face_of(v);
  const Vector there = on_face(v, face);
  x = bounded(int(across_face(there.x, there.z) * size), 0, size - 1);
  y = bounded(int(across_face(there.y, there.z) * size), 0, size - 1);
}

// The texture units' estimate of a length.
HELPER float length(float x, float y, float z) {
  x = __builtin_fabsf(x), y = __builtin_fabsf(y), z = __builtin_fabsf(z);
  const float most = __builtin_fmaxf(__builtin_fmaxf(x, y), z), least = __builtin_fminf(__builtin_fminf(x, y), z);
  return most + (x + y + z - most - least) * (11.f / 32) + least / 4;
}

// How many texels wide a pixel with these sides is.
HELPER float footprint(Vector a, Vector b) {
  const float side = __builtin_fmaxf(length(a.x, a.y, a.z), length(b.x, b.y, b.z));
  const float diagonal =
      __builtin_fmaxf(length(a.x + b.x, a.y + b.y, a.z + b.z), length(a.x - b.x, a.y - b.y, a.z - b.z));
  return __builtin_fmaxf(side, diagonal * (11.f / 16));
}

HELPER Vector in_texels(const Descriptor& texture, int shape, Vector slope, Vector at, int face) {
  if (shape == __anyhip_Cubemap || shape == __anyhip_CubemapLayered) {
    slope = on_face(slope, face);
    const float out = at.z + slope.z;
    slope = {((at.x + slope.x) / out - at.x / at.z) / 2, ((at.y + slope.y) / out - at.y / at.z) / 2, 0};
  }
  return {slope.x * texture[width], slope.y * texture[height], slope.z * texture[depth]};
}

// A texel's channels. Integers that read as floats come as those floats, not yet scaled.
struct Texel {
  unsigned channel[4];
};

HELPER Texel load(const Descriptor& texture, const char* texels, int index) {
  const int bytes = texture[texel_bytes], bits = texture[channel_bits], how = texture[decoding];
  Texel got = {};
  if (bytes >= 4) {
    const int first = index << (bytes >> 3);
    got.channel[0] = ((const unsigned*)texels)[first];
    if (bytes > 4) got.channel[1] = ((const unsigned*)texels)[first + 1];
    if (bytes > 8) got.channel[2] = ((const unsigned*)texels)[first + 2];
    if (bytes > 8) got.channel[3] = ((const unsigned*)texels)[first + 3];
  } else {
    got.channel[0] = bytes == 1 ? ((const unsigned char*)texels)[index] : ((const unsigned short*)texels)[index];
  }
  if (bits == 32) return got;
  const unsigned low = got.channel[0], high = got.channel[1];
#pragma unroll
  for (int c = 0; c < 4; ++c) {
    const unsigned top = (bits == 16 && c >= 2 ? high : low) << (32 - bits - (c * bits & 31));
    int value = how == as_signed || how == signed_normalized ? int(top) >> (32 - bits) : top >> (32 - bits);
    if (how == as_half) {
      value = word_of(__builtin_bit_cast(_Float16, (unsigned short)value));
    } else if (how == srgb && c < (texture[channels] == 4 ? 3 : 1)) {
      value = __anyhip_descriptor_word((unsigned long long)texture.address(srgb_table), value);
    } else if (how >= signed_normalized) {
      value = word_of(float(value));
    }
    got.channel[c] = value;
  }
  return got;
}

// Scales a channel that reads as a float. A filter's result has only the precision of 16 bits.
HELPER unsigned finish(const Descriptor& texture, unsigned word, bool filtered) {
  const int how = texture[decoding];
  const float value = float_of(word);
  if (how == as_half && filtered) return word_of(_Float16(value * (1 + 0x1p-23f)));  // Ties go away from zero.
  if (how < signed_normalized) return word;
  const int is_signed = how == signed_normalized;
  const float largest = (1 << (texture[channel_bits] - is_signed)) - 1, steps = 65535 >> is_signed;
  const float scaled = filtered ? __builtin_floorf(value * (steps / largest) + .5f) : value;
  return word_of(__builtin_fmaxf(scaled / (filtered ? steps : largest), -1));
}

HELPER __anyhip_words finish(const Descriptor& texture, Texel got, bool filtered) {
  return {finish(texture, got.channel[0], filtered), finish(texture, got.channel[1], filtered),
          finish(texture, got.channel[2], filtered), finish(texture, got.channel[3], filtered)};
}

HELPER __anyhip_words fetch(const Descriptor& texture, int index) {
  if (unsigned(index) >= unsigned(texture[width])) return {};
  return finish(texture, load(texture, texture.address(level_addresses), index), false);
}

HELPER __anyhip_words sample(const Descriptor& texture, int shape, int lookup, Vector at, int layer, float level,
                             Vector dx, Vector dy) {
  const bool is_cube = shape == __anyhip_Cubemap || shape == __anyhip_CubemapLayered, is_3d = shape == __anyhip_3D;
  const bool is_1d = shape == __anyhip_1D || shape == __anyhip_1DLayered, gathers = lookup >= __anyhip_gather;
  const bool linear = gathers || texture[is_linear], normalized = is_cube || texture[is_normalized];
  const bool seamless = is_cube && linear && texture[is_seamless];

  const int face = is_cube ? face_of(at) : 0;
  if (is_cube) at = on_face(at, face);
  // Anisotropic filtering takes several probes of a finer level, along the pixel's longer side.
  const int probes = lookup == __anyhip_gradients && !is_3d && shape != __anyhip_1DLayered ? texture[anisotropy] : 1;
  float probe_x = 0, probe_y = 0;
  if (lookup == __anyhip_gradients) {
    dx = in_texels(texture, shape, dx, at, face), dy = in_texels(texture, shape, dy, at, face);
    const float whole = footprint(dx, dy), narrow = __builtin_fabsf(dx.x * dy.y - dx.y * dy.x) / whole;
    const float each = probes > 1 ? bounded(narrow, whole / probes, whole) : whole;
    const Vector longer = length(dx.x, dx.y, 0) > length(dy.x, dy.y, 0) ? dx : dy;
    const float spread = whole > 1 && probes > 1 ? (1 - each / whole) / (probes - 1) : 0;
    probe_x = longer.x * spread / texture[width], probe_y = longer.y * spread / texture[height];
    level = __builtin_log2f(each);
  }
  if (is_cube) at = {across_face(at.x, at.z), across_face(at.y, at.z), 0};
  if (layer) layer = __builtin_elementwise_min(unsigned(layer), unsigned(texture[depth] - 1));

  int levels = texture[lowest_level];  // In 256ths.
  if (lookup == __anyhip_level || lookup == __anyhip_gradients) {
    const int wanted = int(bounded(level == level ? level : 0, -64.f, 64.f) * 256) + texture[level_bias];
    levels = bounded(wanted, levels, texture[highest_level]);
  }
  const int level_count = !gathers && texture[has_linear_levels] ? 2 : 1;
  if (level_count == 1) levels = (levels + 128) & -256;

  // A 1D texture without layers is one row, sampled at y = 0. So it blends with a border above it.
  const bool has_y = !is_1d || (shape == __anyhip_1D && texture[address_modes + 1] == border);
  const int y_mode = has_y ? texture[address_modes + 1] : clamp;
  const int texel_count = !linear ? 1 : is_3d ? 8 : has_y ? 4 : 2;
  Texel last = {}, gathered = {}, beyond;
#pragma unroll
  for (int c = 0; c < 4; ++c) beyond.channel[c] = texture[border_colour + c];
  float sum[4] = {-0.f, -0.f, -0.f, -0.f};
#pragma nounroll
  for (int round = 0; round < probes * level_count; ++round) {
    const int step = round & (level_count - 1);
    float s = at.x, t = at.y;
    if (probes > 1) {
      const float along = (round >> (level_count - 1)) - (probes - 1) * .5f;
      s += along * probe_x, t += along * probe_y;
    }
    const int number = (levels + 255 * step) >> 8, level_weight = share(256, levels & 255, step);
    const int columns = texture.size(width, number), rows = texture.size(height, number);
    const int row_step = texture[row_texels] ? texture[row_texels] : columns;
    const char* texels = texture.address(level_addresses + number);
    Neighbours x = neighbours(s, columns, texture[address_modes], normalized, linear, gathers);
    Neighbours y = neighbours(t, rows, y_mode, normalized, linear, gathers);
    Neighbours z = {layer, layer, 0};
    if (is_3d) z = neighbours(at.z, texture.size(depth, number), texture[address_modes + 2], normalized, linear, false);
    int corner_weight = 0;  // A cube's corner has three texels, which share the weight of the fourth.
    if (seamless) {
      const int u = between(position(s, columns, clamp, true)), v = between(position(t, rows, clamp, true));
      x = {u >> 8, (u >> 8) + 1, u & 255}, y = {v >> 8, (v >> 8) + 1, v & 255};
      const bool right = x.second == columns, below = y.second == rows;
      if ((right || x.first < 0) && (below || y.first < 0)) {
        corner_weight = share(share(level_weight, x.weight, right), y.weight, below, 127 + right);
      }
    }
#pragma nounroll
    for (int which = 0; which < texel_count; ++which) {
      int weight = is_3d ? share(level_weight, z.weight, which & 4) : level_weight;
      weight = share(share(weight, x.weight, which & 1), y.weight, which & 2, 127 + (which & 1));
      float factor = weight / 256.f;
      int column = which & 1 ? x.second : x.first, row = which & 2 ? y.second : y.first;
      int plane = which & 4 ? z.second : z.first, own_face = face;
      if (seamless) {
        const bool is_corner = unsigned(column) >= unsigned(columns) && unsigned(row) >= unsigned(rows);
        factor = is_corner ? 0 : factor + corner_weight / 768.f;
        cross_edge(column, row, own_face, columns);
      }
      if (is_cube) plane = 6 * plane + own_face;
      const bool counts = gathers || factor > 0;
#pragma unroll
      for (int c = 0; c < 4; ++c) last.channel[c] = counts ? beyond.channel[c] : word_of(-0.f);
      if (counts && (column | row | plane) >= 0) last = load(texture, texels, (plane * rows + row) * row_step + column);
#pragma unroll
      for (int c = 0; c < 4; ++c) {
        sum[c] = __builtin_fmaf(factor, float_of(last.channel[c]), sum[c]);
        // A gather goes round from the lower left.
        if (gathers && which == (c < 2 ? 2 + c : 3 - c)) gathered.channel[c] = last.channel[lookup - __anyhip_gather];
      }
    }
  }
  if (gathers) return finish(texture, gathered, true);
  const bool filtered = linear || level_count * probes > 1;
  if (filtered)
    last = {word_of(sum[0] / probes), word_of(sum[1] / probes), word_of(sum[2] / probes), word_of(sum[3] / probes)};
  return finish(texture, last, filtered);
}

// The address of a surface's bytes, or null if the access comes to nothing.
HELPER char* locate(unsigned long long handle, int shape, int bytes, int boundary, int x, int y, int z) {
  const Descriptor surface(handle, live_surface);
  const int row_bytes = surface[width] * surface[texel_bytes];
  if (x & (bytes - 1))
    __anyhip_misuse("used a surface at an x that is no multiple of the texel's size: x counts bytes");
  if (shape != __anyhip_3D) z &= 0xFFFF;
  const int last_x = (row_bytes & -bytes) - bytes;
  const int own_x = bounded(x, 0, last_x), own_y = bounded(y, 0, surface[height] - 1),
            own_z = bounded(z, 0, surface[depth] - 1);
  const bool beyond = own_x != x || own_y != y || own_z != z;
  if (beyond && boundary == __anyhip_beyond_trap)
    __anyhip_misuse("went beyond the edge of a surface, in the boundary mode that traps");
  if (last_x < 0 || (beyond && boundary == __anyhip_beyond_zero)) return nullptr;
  return surface.address(level_addresses) + ((long)own_z * surface[height] + own_y) * row_bytes + own_x;
}

}  // namespace textures

PRIMITIVE __anyhip_words __anyhip_texture_sample(unsigned long long handle, int shape, int lookup, float x, float y,
                                                 float z, int layer, float level, float dx_x, float dx_y, float dx_z,
                                                 float dy_x, float dy_y, float dy_z) {
  const textures::Descriptor texture(handle, textures::live_texture);
  if (!(texture[textures::calls] >> shape & 1)) return {};
  if (shape == __anyhip_fetch) return textures::fetch(texture, layer);
  return textures::sample(texture, shape, lookup, {x, y, z}, layer, level, {dx_x, dx_y, dx_z}, {dy_x, dy_y, dy_z});
}

PRIMITIVE __anyhip_words __anyhip_surface_read(unsigned long long surface, int shape, int bytes, int boundary, int x,
                                               int y, int z) {
  const char* place = textures::locate(surface, shape, bytes, boundary, x, y, z);
  if (!place) return {};
  if (bytes < 4) return {bytes == 1 ? *(const unsigned char*)place : unsigned(*(const unsigned short*)place)};
  const unsigned* words = (const unsigned*)place;
  return {words[0], bytes > 4 ? words[1] : 0, bytes > 8 ? words[2] : 0, bytes > 8 ? words[3] : 0};
}

PRIMITIVE void __anyhip_surface_write(unsigned long long surface, int shape, int bytes, int boundary, int x, int y,
                                      int z, unsigned first, unsigned second, unsigned third, unsigned fourth) {
  char* place = textures::locate(surface, shape, bytes, boundary, x, y, z);
  if (!place) return;
  unsigned* words = (unsigned*)place;
  if (bytes == 1) *place = first;
  if (bytes == 2) *(unsigned short*)place = first;
  if (bytes >= 4) words[0] = first;
  if (bytes >= 8) words[1] = second;
  if (bytes == 16) words[2] = third, words[3] = fourth;
}

// These two serve only PTX's `txq` and `sured`.

// Layers count as the axis after the last, and an axis or a level that does not exist gives 0.
PRIMITIVE int __anyhip_texture_size(unsigned long long handle, int axis, unsigned level) {
  using namespace textures;
  const Descriptor texture(handle, live_texture);
  if (level >= most_levels || !texture.address(level_addresses + level)) return 0;
  const int shapes = texture[calls], layers = shapes & has_layers ? texture[depth] : 0;
  if (axis == 0) return texture.size(width, level);
  if (shapes >> __anyhip_fetch & 1) return 0;
  if (shapes >> __anyhip_1DLayered & 1) return axis == 1 ? layers : 0;
  if (axis == 1) return texture.size(height, level);
  return shapes >> __anyhip_3D & 1 ? texture.size(depth, level) : layers;
}

// The operations are add, min, max, and, or.
template <class Word>
HELPER void reduce_word(Word* word, int operation, Word value) {
  if (operation == 0) __atomic_fetch_add(word, value, __ATOMIC_RELAXED);
  if (operation == 1) __atomic_fetch_min(word, value, __ATOMIC_RELAXED);
  if (operation == 2) __atomic_fetch_max(word, value, __ATOMIC_RELAXED);
  if (operation == 3) __atomic_fetch_and(word, value, __ATOMIC_RELAXED);
  if (operation == 4) __atomic_fetch_or(word, value, __ATOMIC_RELAXED);
}

PRIMITIVE void __anyhip_surface_reduce(unsigned long long surface, int shape, int bytes, int boundary, int x, int y,
                                       int z, int operation, int is_signed, unsigned long long value) {
  char* place = textures::locate(surface, shape, bytes, boundary, x, y, z);
  if (!place) return;
  if (bytes == 4 && is_signed) reduce_word<int>((int*)place, operation, value);
  if (bytes == 4 && !is_signed) reduce_word<unsigned>((unsigned*)place, operation, value);
  if (bytes == 8 && is_signed) reduce_word<long>((long*)place, operation, value);
  if (bytes == 8 && !is_signed) reduce_word<unsigned long>((unsigned long*)place, operation, value);
}

#undef HELPER
