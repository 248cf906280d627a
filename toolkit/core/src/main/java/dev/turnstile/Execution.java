package dev.turnstile;

import java.time.Duration;

/**
 * One unit of work on one thread, such as a request. Closing it releases every lock that was taken
 * inside it. Executions nest, and an inner one inherits what it does not set.
 */
public interface Execution extends AutoCloseable {
  /** Must be called on the thread that began the execution. */
  @Override
  void close();

  /** What an execution is about. */
  interface Builder {
    Builder document(String id);

    Builder user(String id);

    /**
     * When this time has passed, the execution's waits end, its locks are lost and their
     * transactions rolled back, and it can take no more.
     */
    Builder timeLimit(Duration limit);

    Execution begin();
  }
}
