package dev.turnstile.spring;

import dev.turnstile.LockServiceBuilder;

/**
 * A bean that adjusts the auto-configured service, for instance to give it {@code lockConnections}.
 */
@FunctionalInterface
public interface LockServiceCustomizer {
  void customize(LockServiceBuilder builder);
}
