package dev.turnstile;

/** The thread was interrupted while it waited. Nothing was taken, and its interrupt flag is set. */
public final class LockInterruptedException extends TurnstileException {
  private static final long serialVersionUID = 1;

  public LockInterruptedException(String message) {
    super(message);
  }
}
