package dev.turnstile;

import static java.time.Duration.ofMillis;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * A scope's text values by key. Calls join the current transaction, and otherwise commit by
 * themselves. A write by a thread that holds the scope's lock commits only if the lock is not lost.
 */
public interface PropertyStore {
  /** The value, or null if there is none. */
  @Nullable String getProperty(String key);

  /** A copy of all properties, in key order. */
  Map<String, String> getProperties();

  List<String> getKeys();

  PropertyStore setProperty(String key, String value);

  /** Sets all of these or none. */
  default PropertyStore setProperties(Map<String, String> properties) {
    return setProperties(properties, false);
  }

  PropertyStore setProperties(Map<String, String> properties, boolean deleteAllOthers);

  PropertyStore deleteProperty(String key);

  default PropertyStore deleteAllProperties() {
    return setProperties(Map.of(), true);
  }

  /**
   * Reads a value, applies the function and stores its result, all under the scope's lock. Null
   * stands for no value, in both directions. If the function throws, nothing changes.
   *
   * <p>Unless the thread holds the lock or has a transaction, updates that wait next to each other
   * share one transaction. The function may then run on another thread and must not call the
   * toolkit. It runs at most once, and never after a timeout.
   *
   * @return the new value
   */
  @Nullable String update(String key, Duration wait, UnaryOperator<@Nullable String> function);

  default @Nullable String update(
      String key, long waitMillis, UnaryOperator<@Nullable String> function) {
    return update(key, ofMillis(waitMillis), function);
  }
}
