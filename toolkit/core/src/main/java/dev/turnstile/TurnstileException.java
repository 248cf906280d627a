package dev.turnstile;

import org.jspecify.annotations.Nullable;

/** The root of Turnstile's exceptions. Misuse gets the JDK's exceptions for arguments and state. */
public class TurnstileException extends RuntimeException {
  private static final long serialVersionUID = 1;

  public TurnstileException(String message) {
    super(message);
  }

  public TurnstileException(String message, @Nullable Throwable cause) {
    super(message, cause);
  }
}
