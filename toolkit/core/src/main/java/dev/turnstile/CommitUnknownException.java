package dev.turnstile;

import org.jspecify.annotations.Nullable;

/**
 * The connection broke during a commit, which may or may not have happened. Look before retrying.
 */
public final class CommitUnknownException extends TurnstileException {
  private static final long serialVersionUID = 1;

  public CommitUnknownException(String message, @Nullable Throwable cause) {
    super(message, cause);
  }
}
