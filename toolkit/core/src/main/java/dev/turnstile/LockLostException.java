package dev.turnstile;

import org.jspecify.annotations.Nullable;

/** The caller no longer has its lock, and its guarded work was not committed. */
public final class LockLostException extends TurnstileException {
  private static final long serialVersionUID = 1;

  public LockLostException(String message, @Nullable Throwable cause) {
    super(message, cause);
  }
}
