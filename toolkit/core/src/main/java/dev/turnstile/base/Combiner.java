package dev.turnstile.base;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Executor;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Runs requests in batches, one batch at a time. A lone caller runs its own; requests that arrive
 * meanwhile go together in the next one, on a worker.
 */
public final class Combiner<R extends Combiner.Request> {
  /** The handler leaves its answer in the subclass's fields. */
  public abstract static class Request {
    private final Thread caller = Thread.currentThread();
    private volatile boolean done;
    private @Nullable Throwable failure;

    /** Waits for the handler. It ignores interrupts, since the request takes effect regardless. */
    public final void await() {
      boolean interrupted = false;
      while (!done) {
        LockSupport.park(this);
        interrupted |= Thread.interrupted();
      }
      if (interrupted) {
        caller.interrupt();
      }
      if (failure != null) {
        throw new IllegalStateException("A combined request failed unexpectedly", failure);
      }
    }

    final void finish(@Nullable Throwable thrown) {
      failure = thrown;
      done = true;
      if (!caller.equals(Thread.currentThread())) {
        LockSupport.unpark(caller);
      }
    }
  }

  private final Consumer<List<R>> handler;
  private final Executor workers;
  private List<R> pending = new ArrayList<>();
  private volatile boolean running;

  public Combiner(Executor workers, Consumer<List<R>> handler) {
    this.workers = workers;
    this.handler = handler;
  }

  /** Returns when the request has been handled. */
  public void submit(R request) {
    if (Workers.onVirtualThread()) {
      post(request);
    } else if (enqueue(request)) {
      run(takeBatch());
      List<R> next = takeBatch();
      if (!next.isEmpty()) {
        workers.execute(() -> drain(next));
      }
    }
    request.await();
  }

  /** Returns at once. */
  public void post(R request) {
    if (enqueue(request)) {
      workers.execute(() -> drain(takeBatch()));
    }
  }

  public boolean isBusy() {
    return running;
  }

  /** Returns whether the caller must see to it that batches are run. */
  private synchronized boolean enqueue(R request) {
    pending.add(request);
    boolean wasIdle = !running;
    running = true;
    return wasIdle;
  }

  private synchronized List<R> takeBatch() {
    if (pending.isEmpty()) {
      running = false;
      return List.of();
    }
    List<R> batch = pending;
    pending = new ArrayList<>();
    return batch;
  }

  private void drain(List<R> first) {
    for (List<R> batch = first; !batch.isEmpty(); batch = takeBatch()) {
      run(batch);
    }
  }

  private void run(List<R> batch) {
    Throwable failure = null;
    try {
      handler.accept(batch);
    } catch (RuntimeException | Error e) {
      failure = e;
    }
    for (R request : batch) {
      request.finish(failure);
    }
  }
}
