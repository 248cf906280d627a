package dev.turnstile;

import java.time.Instant;
import org.jspecify.annotations.Nullable;

/**
 * One attempt at a period.
 *
 * @param runner the application, process and host, as {@code name:pid@host}
 */
public record JobRecord(
    String period,
    String runner,
    Outcome outcome,
    Instant startedAt,
    @Nullable Instant finishedAt,
    @Nullable String error) {
  /** How an attempt ended. */
  public enum Outcome {
    /** Under way, or its runner has died and nobody has tried since. */
    RUNNING,
    DONE,
    FAILED,
    /** Its runner died or lost the lock. */
    ABANDONED
  }
}
