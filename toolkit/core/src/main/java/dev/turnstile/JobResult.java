package dev.turnstile;

import org.jspecify.annotations.Nullable;

/**
 * What came of asking a {@link Job} to run.
 *
 * @param run the attempt that completed the period, by this caller or another; null if busy
 */
public record JobResult(Status status, String period, @Nullable JobRecord run) {
  /** Whether the period is done, and by whom. */
  public enum Status {
    RAN,
    ALREADY_DONE,
    /** Someone else had the lock for the whole wait, and the period is not done yet. */
    BUSY
  }
}
