// The thread that hands out descriptors. It needs no Python, and waits for no client.
#pragma once

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <mutex>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

namespace anyhip::ipc {

// `Place` of backend/seam.py.
struct Source {
  std::uintptr_t function;
  std::uint64_t scope, item;

  int open() const {
    using Open = int (*)(std::uint64_t, std::uint64_t);
    return function ? reinterpret_cast<Open>(function)(scope, item) : int(item);
  }

  void close(int descriptor) const {
    if (function) ::close(descriptor);
  }
};

// The answer is an `errno` as an int, with the descriptors if that is 0.
struct Request {
  char token[16];
  std::uint32_t first, count;
};

inline constexpr unsigned batch_size = 64;

// A process has one, which lives as long as it does.
class Server {
 public:
  // Takes over a listening socket that does not block.
  void start(int listener) {
    sockets_.push_back({listener, POLLIN, 0});
    // A forked child must not keep the name in use, or a client waiting, after we are gone.
    instance_ = this;
    pthread_atfork([] { instance_->sockets_mutex_.lock(); }, [] { instance_->sockets_mutex_.unlock(); },
                   [] { instance_->close_all(), instance_->sockets_mutex_.unlock(); });
    std::thread([this] { serve(); }).detach();
  }

  void offer(const std::string& token, std::vector<Source> sources) {
    std::lock_guard lock(offers_mutex_);
    offers_[token] = std::move(sources);
  }

  // Once this returns, its sources are not used again.
  void withdraw(const std::string& token) {
    std::lock_guard lock(offers_mutex_);
    offers_.erase(token);
  }

 private:
  void serve() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    pthread_setname_np(pthread_self(), "anyhip ipc");
    for (;;) {
      if (poll(sockets_.data(), sockets_.size(), -1) <= 0) continue;
      for (std::size_t index = sockets_.size(); --index;) {
        if (sockets_[index].revents && !answer(sockets_[index].fd)) dismiss(index);
      }
      if (sockets_[0].revents && !admit()) usleep(10'000);  // Out of descriptors, for now.
    }
  }

  bool admit() {
    std::lock_guard lock(sockets_mutex_);
    const int client = accept4(sockets_[0].fd, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (client < 0) return false;
    ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(client, SOL_SOCKET, SO_PEERCRED, &peer, &size) || peer.uid != geteuid()) {
      close(client);
    } else {
      sockets_.push_back({client, POLLIN, 0});
    }
    return true;
  }

  void dismiss(std::size_t index) {
    std::lock_guard lock(sockets_mutex_);
    close(sockets_[index].fd);
    sockets_.erase(sockets_.begin() + index);
  }

  void close_all() {
    for (const pollfd& each : sockets_) close(each.fd);
    sockets_.clear();
  }

  // False once the conversation is over.
  bool answer(int client) {
    Request request;
    if (recv(client, &request, sizeof request, 0) != sizeof request) return false;
    std::lock_guard lock(offers_mutex_);
    const auto offer = offers_.find({request.token, sizeof request.token});
    if (offer == offers_.end() || request.count > batch_size ||
        std::size_t{request.first} + request.count > offer->second.size()) {
      reply(client, ESTALE, nullptr, 0);
      return false;
    }
    const Source* sources = offer->second.data() + request.first;
    int descriptors[batch_size];
    unsigned opened = 0;
    for (; opened < request.count; ++opened) {
      if ((descriptors[opened] = sources[opened].open()) < 0) break;
    }
    const bool sent = opened == request.count ? reply(client, 0, descriptors, opened) : reply(client, EIO, nullptr, 0);
    for (unsigned index = 0; index < opened; ++index) sources[index].close(descriptors[index]);
    return sent;
  }

  static bool reply(int client, int error, const int* descriptors, unsigned count) {
    iovec body{&error, sizeof error};
    alignas(cmsghdr) char control[CMSG_SPACE(batch_size * sizeof(int))] = {};
    msghdr message{};
    message.msg_iov = &body;
    message.msg_iovlen = 1;
    if (count) {
      message.msg_control = control;
      message.msg_controllen = CMSG_SPACE(count * sizeof(int));
      cmsghdr* rights = CMSG_FIRSTHDR(&message);
      rights->cmsg_len = CMSG_LEN(count * sizeof(int));
      rights->cmsg_level = SOL_SOCKET;
      rights->cmsg_type = SCM_RIGHTS;
      std::memcpy(CMSG_DATA(rights), descriptors, count * sizeof(int));
    }
    return sendmsg(client, &message, MSG_NOSIGNAL) > 0;
  }

  static inline Server* instance_;
  std::mutex sockets_mutex_;     // Only the thread changes `sockets_`, and never across a fork.
  std::vector<pollfd> sockets_;  // The listener, then the clients.
  std::mutex offers_mutex_;
  std::unordered_map<std::string, std::vector<Source>> offers_;
};

}  // namespace anyhip::ipc
