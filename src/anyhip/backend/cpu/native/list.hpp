// A doubly linked list that never allocates, so that workers have no failure to handle.
#pragma once

namespace anyhip {

// The base of whatever can be in a `List<T>`, one at a time.
template <class T>
struct Linked {
  T *previous = nullptr, *next = nullptr;
};

template <class T>
class List {
 public:
  T* first() const { return first_; }
  T* last() const { return last_; }

  // A null `position` puts the item first.
  void insert_after(T* position, T& item) {
    T*& slot = position ? position->next : first_;
    item.previous = position;
    item.next = slot;
    (slot ? slot->previous : last_) = &item;
    slot = &item;
  }
  void append(T& item) { insert_after(last_, item); }
  void remove(T& item) {
    (item.previous ? item.previous->next : first_) = item.next;
    (item.next ? item.next->previous : last_) = item.previous;
  }

 private:
  T *first_ = nullptr, *last_ = nullptr;
};

}  // namespace anyhip
