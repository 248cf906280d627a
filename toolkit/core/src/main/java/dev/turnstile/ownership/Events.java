package dev.turnstile.ownership;

import dev.turnstile.LockEvent;
import dev.turnstile.queue.Target;
import java.time.Duration;
import java.util.function.Consumer;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Tells the listener, whose failure touches no lock. */
public final class Events {
  private static final Logger log = LoggerFactory.getLogger(Events.class);

  private final Consumer<LockEvent> listener;

  public Events(Consumer<LockEvent> listener) {
    this.listener = listener;
  }

  public void tell(LockEvent.Type type, Target target, Duration duration) {
    try {
      listener.accept(new LockEvent(type, target.name(), duration));
    } catch (RuntimeException | Error e) {
      log.warn("The listener failed on {} of {}", type, target, e);
    }
  }
}
