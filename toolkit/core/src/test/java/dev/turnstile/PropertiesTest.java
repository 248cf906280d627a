package dev.turnstile;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class PropertiesTest extends DatabaseTest {
  private PropertyStore properties;

  @BeforeEach
  void nameThem() {
    properties = locks.getScriptProperties();
  }

  @Test
  void hasTheCallsOfPropertiesServiceInEachScope() {
    List<PropertyStore> stores =
        List.of(properties, locks.document("1").properties(), locks.user("1").properties());
    for (PropertyStore store : stores) {
      assertThat(store.getProperties()).isEmpty();
      store
          .setProperty("b", "")
          .setProperties(Map.of("a", "1", "c", "3"))
          .deleteProperty("c")
          .deleteProperty("none");
      assertThat(store.getKeys()).containsExactly("a", "b");
      assertThat(store.getProperty("b")).isEmpty();
      assertThat(store.getProperty("c")).isNull();
      assertThat(store.setProperties(Map.of("a", "2", "d", "4"), true).getProperties())
          .isEqualTo(Map.of("a", "2", "d", "4"));
    }
    properties.deleteAllProperties();
    assertThat(stores).extracting(store -> store.getKeys().size()).containsExactly(0, 2, 2);
  }

  @Test
  void callsInsideABlockAreItsWork() {
    assertThatThrownBy(
            () ->
                locks
                    .getUserLock("ann")
                    .useTransaction(
                        NOW,
                        tx -> {
                          properties.setProperty("a", "1");
                          assertThat(properties.update("a", NOW, DatabaseTest::plusOne))
                              .isEqualTo("2");
                          assertThat(elsewhere(() -> properties.getProperty("a"))).isNull();
                          throw new IOException("undo");
                        }))
        .hasMessage("undo");
    assertThat(properties.getKeys()).isEmpty();
  }

  @Test
  void overlappingUpdatesLoseNothingAndShareTransactions() throws Exception {
    List<LockService> services = List.of(locks, service());
    Set<String> results = ConcurrentHashMap.newKeySet();
    long firstTransaction = db.number("select pg_current_xact_id()");
    together(
        32,
        thread -> {
          for (int i = 0; i < 50; i++) {
            String key = "k" + i % 2;
            results.add(
                key
                    + services
                        .get(thread % 2)
                        .getScriptProperties()
                        .update(key, PATIENTLY, DatabaseTest::plusOne));
          }
        });
    assertThat(results).hasSize(1600);
    assertThat(properties.getProperties()).isEqualTo(Map.of("k0", "800", "k1", "800"));
    assertThat(db.number("select pg_current_xact_id()") - firstTransaction).isLessThan(800);
  }

  @Test
  void aFunctionThatFailsOrTimesOutAffectsItsCallerAlone() throws Exception {
    properties.setProperty("word", "not a number");
    AtomicBoolean lateRan = new AtomicBoolean();
    Future<?> first, rejected, reentrant, unstorable, last;
    try (Holder holder = hold(lock)) {
      first = queue(() -> properties.update("n", PATIENTLY, DatabaseTest::plusOne));
      rejected = queue(() -> properties.update("word", PATIENTLY, DatabaseTest::plusOne));
      reentrant =
          queue(() -> properties.update("n", PATIENTLY, old -> properties.getProperty("word")));
      unstorable = queue(() -> properties.update("n", PATIENTLY, old -> "\0"));
      assertThatThrownBy(() -> properties.update("n", BRIEFLY, old -> "" + lateRan.getAndSet(true)))
          .isInstanceOf(LockTimeoutException.class);
      last = queue(() -> properties.update("n", PATIENTLY, DatabaseTest::plusOne));
    }
    finish(List.of(first, last));
    assertThatThrownBy(rejected::get).hasCauseInstanceOf(NumberFormatException.class);
    assertThatThrownBy(reentrant::get).cause().hasMessageContaining("must not call the toolkit");
    assertThatThrownBy(unstorable::get).cause().hasMessageContaining("NUL");
    assertThat(lateRan).isFalse();
    assertThat(properties.getProperties()).isEqualTo(Map.of("n", "2", "word", "not a number"));
  }

  @Test
  void anUpdateRunsInlineUnderTheThreadsOwnLockAndNullDeletes() {
    properties.setProperties(Map.of("a", "1", "b", "large".repeat(1_000_000)));
    try (Hold hold = lock.acquire(NOW)) {
      assertThat(properties.update("a", NOW, old -> old + properties.getProperty("b").length()))
          .isEqualTo("15000000");
    }
    assertThat(properties.update("b", NOW, old -> null)).isNull();
    assertThat(properties.getKeys()).containsExactly("a");
  }
}
