package dev.turnstile;

import org.jspecify.annotations.Nullable;

/** The database could not be reached, or gave no connection in time. Trying later may help. */
public final class DatabaseUnavailableException extends TurnstileException {
  private static final long serialVersionUID = 1;

  public DatabaseUnavailableException(String message, @Nullable Throwable cause) {
    super(message, cause);
  }
}
