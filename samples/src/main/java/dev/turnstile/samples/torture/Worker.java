package dev.turnstile.samples.torture;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.turnstile.CommitUnknownException;
import dev.turnstile.DatabaseUnavailableException;
import dev.turnstile.LockLostException;
import dev.turnstile.LockTimeoutException;
import dev.turnstile.samples.App;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Objects;
import java.util.Random;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jooq.exception.DataAccessException;

/** A process that does random operations, and appends to the history what was acknowledged. */
final class Worker {
  private static final int THREADS = 4;

  private static volatile boolean stopping;

  private Worker() {}

  public static void main(String[] arguments) throws Exception {
    long seed = Long.parseLong(arguments[0]);
    boolean weak = Boolean.parseBoolean(arguments[2]);
    try (App app = App.inChild();
        OutputStream history = new FileOutputStream(arguments[1], true)) {
      Consumer<String> record = line -> append(history, line);
      app.dsl.fetchCount(Tables.CELL);
      List<Thread> threads =
          IntStream.range(0, THREADS)
              .mapToObj(
                  i ->
                      new Thread(
                          () ->
                              work(
                                  new Operations(app, new Random(seed + i), record), weak, record)))
              .toList();
      threads.forEach(Thread::start);
      System.out.println("working");
      System.in.read();
      stopping = true;
      for (Thread thread : threads) {
        thread.join();
      }
      System.out.println("idle");
      System.in.readAllBytes();
    }
  }

  private static void work(Operations operations, boolean weak, Consumer<String> record) {
    while (!stopping) {
      try {
        if (weak) {
          operations.addUnderLease();
        } else {
          operations.doAny();
        }
      } catch (RuntimeException e) {
        record.accept(
            isExplainedByFault(e)
                ? "refused " + e.getClass().getSimpleName()
                : "unexpected " + e.toString().replace('\n', ' '));
        LockSupport.parkNanos(MILLISECONDS.toNanos(10));
      }
    }
  }

  private static boolean isExplainedByFault(RuntimeException e) {
    if (e instanceof DataAccessException sql) {
      // A pool that has no connection, or has dropped this one, gives no state.
      return Stream.of("08", "57P", "00000")
          .anyMatch(Objects.requireNonNullElse(sql.sqlState(), "00000")::startsWith);
    }
    return e instanceof LockTimeoutException
        || e instanceof LockLostException
        || e instanceof CommitUnknownException
        || e instanceof DatabaseUnavailableException;
  }

  /** One write for each line, so that lines from different processes do not mix. */
  private static void append(OutputStream history, String line) {
    try {
      history.write((line + "\n").getBytes(UTF_8));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
