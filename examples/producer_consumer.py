"""One process makes frames and another sums them. No frame is copied, and neither waits to send."""

import multiprocessing

import anyhip as hip

SOURCE = """
__global__ void draw(int* frame, int value) {
    frame[blockIdx.x * blockDim.x + threadIdx.x] = value;
}

__global__ void total(const int* frame, int pixels, unsigned long long* sum) {
    unsigned long long own = 0;
    for (int i = threadIdx.x; i < pixels; i += blockDim.x) own += frame[i];
    atomicAdd(sum, own);
}"""
PIXELS, FRAMES = 1 << 20, 8


def produce(queue):
    draw = hip.compile(SOURCE).kernel("draw")
    for number in range(FRAMES):
        frame = hip.empty(PIXELS, "i4")
        draw[PIXELS // 256, 256](frame, number)
        queue.put(frame)  # The kernel may still be running, and the frame may be dropped here.
    queue.put(None)


def consume(queue):
    total = hip.compile(SOURCE).kernel("total")
    while (frame := queue.get()) is not None:
        result = hip.zeros((), "u8")
        total[1, 256](frame, PIXELS, result)  # It runs after the producer's kernel.
        print("sum", result.numpy())


if __name__ == "__main__":
    context = multiprocessing.get_context("spawn")
    queue = context.Queue(maxsize=2)
    producer = context.Process(target=produce, args=(queue,))
    producer.start()
    consume(queue)
    producer.join()
