package dev.turnstile;

import java.util.Locale;

/** The three kinds of {@link Scope}. */
public enum ScopeKind {
  SCRIPT,
  DOCUMENT,
  USER;

  private final String word = name().toLowerCase(Locale.ROOT);

  /** The word used in paths, keys and tables. */
  @Override
  public String toString() {
    return word;
  }
}
