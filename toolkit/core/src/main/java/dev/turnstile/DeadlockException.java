package dev.turnstile;

import org.jspecify.annotations.Nullable;

/** Waiting could never end. The wait was given up, and locks that were already held are kept. */
public final class DeadlockException extends TurnstileException {
  private static final long serialVersionUID = 1;

  public DeadlockException(String message, @Nullable Throwable cause) {
    super(message, cause);
  }
}
