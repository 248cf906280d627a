package dev.turnstile;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.time.Duration.ofSeconds;

import com.zaxxer.hikari.HikariDataSource;
import dev.turnstile.testing.JavaProcess;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Duration;

/** Another process, which obeys commands on its standard input and answers each with a line. */
final class Client {
  private final LockService locks;
  private final Lock lock;
  private final BufferedReader commands =
      new BufferedReader(new InputStreamReader(System.in, UTF_8));
  private Hold hold;

  private Client(String url) {
    HikariDataSource pool = new HikariDataSource();
    pool.setJdbcUrl(url);
    pool.setMinimumIdle(0);
    locks = LockService.builder(pool).script("desk").application("client").build();
    lock = locks.getScriptLock();
  }

  /** Returns when the process is connected and its code is loaded. */
  static JavaProcess start(String url) throws InterruptedException {
    JavaProcess process = JavaProcess.start(Client.class, url);
    process.expect("ready");
    return process;
  }

  public static void main(String[] arguments) throws Exception {
    Client client = new Client(arguments[0]);
    Lock own = client.locks.script().lock("warm-up " + ProcessHandle.current().pid());
    own.acquire(0).close();
    own.useTransaction(0, tx -> {});
    System.out.println("ready");
    for (String line; (line = client.commands.readLine()) != null && !line.equals("return"); ) {
      try {
        System.out.println(client.obey(line.split(" ", -1)));
      } catch (TurnstileException e) {
        System.out.println(e.getClass().getSimpleName());
      }
    }
  }

  private Object obey(String[] command) throws Exception {
    switch (command[0]) {
      case "acquire" -> hold = lock.acquire(60_000);
      case "read" -> hold = lock.shared().acquire(60_000);
      case "permit" -> hold = locks.script().semaphore("export", 2).acquire(60_000);
      case "release" -> hold.close();
      case "held" -> {
        return hold.isHeld();
      }
      case "token" -> {
        return hold.fencingToken();
      }
      case "append" -> lock.useTransaction(60_000, tx -> DatabaseTest.appendItem(tx.connection()));
      case "run" -> {
        try (Hold turn = lock.acquire(60_000)) {
          locks
              .getScriptProperties()
              .update("order", 0, old -> (old == null ? "" : old) + command[1]);
          Thread.sleep(300);
        }
      }
      case "block" ->
          lock.useTransaction(
              60_000,
              tx -> {
                DatabaseTest.appendItem(tx.connection());
                System.out.println("inside");
                if (command.length > 1) {
                  DatabaseTest.execute(tx.connection(), "select pg_sleep(60)");
                }
                commands.readLine();
              });
      case "job" -> {
        return locks
            .script()
            .job("nightly")
            .once(
                JobPeriod.every(Duration.ofDays(10_000)),
                ofSeconds(60),
                run -> {
                  run.useTransaction(tx -> DatabaseTest.appendItem(tx.connection()));
                  if (command.length > 1) {
                    System.out.println("inside");
                    commands.readLine();
                  }
                })
            .status();
      }
      default -> throw new IllegalArgumentException(command[0]);
    }
    return "ok";
  }
}
