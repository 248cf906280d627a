package dev.turnstile;

import java.time.Duration;

/**
 * Something that happened to a lock. A nested hold is no event.
 *
 * @param duration the wait for {@code ACQUIRED} and {@code TIMED_OUT}, and the time held otherwise
 */
public record LockEvent(Type type, LockName lock, Duration duration) {
  /** Each {@code ACQUIRED} is followed by either {@code RELEASED} or {@code LOST}. */
  public enum Type {
    ACQUIRED,
    RELEASED,
    TIMED_OUT,
    LOST
  }
}
