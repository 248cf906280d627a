package dev.turnstile.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.time.Duration.ofNanos;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.io.IOException;
import java.lang.reflect.Proxy;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.LockSupport;
import java.util.regex.Pattern;

/** The command's process, and everything that it starts. */
final class Child {
  private static final List<String> FORWARDED = List.of("TERM", "INT", "HUP", "USR1");
  private static final long POLL = MILLISECONDS.toNanos(20);

  /** In the environment of every descendant, so that one whose parent has gone is still found. */
  private final String marker =
      "TURNSTILE_RUN_" + ProcessHandle.current().pid() + "_" + System.currentTimeMillis();

  private final CompletableFuture<Process> started = new CompletableFuture<>();
  private final CompletableFuture<Process> ended = started.thenCompose(Process::onExit);

  /** Processes that this user may not signal. */
  private final Set<ProcessHandle> spared = new HashSet<>();

  private Child() {}

  static Child start(List<String> command, Map<String, String> variables) {
    Child child = new Child();
    ProcessBuilder builder = new ProcessBuilder(Arguments.forChild(command)).inheritIO();
    builder.environment().remove("TURNSTILE_FENCING_TOKEN");
    builder.environment().putAll(variables);
    builder.environment().put(child.marker, "1");
    // First, or a signal could end this process and free the lock while the child lives on.
    FORWARDED.forEach(child::forward);
    try {
      child.started.complete(builder.start());
      return child;
    } catch (IOException e) {
      boolean denied =
          Pattern.compile("error[=:] ?13\\b").matcher(String.valueOf(e.getMessage())).find();
      throw new Failure(
          denied ? Failure.NOT_EXECUTABLE : Failure.NOT_FOUND,
          "Could not run "
              + command.get(0)
              + (denied ? ": permission denied" : ": there is no such command"));
    }
  }

  CompletableFuture<Process> ended() {
    return ended;
  }

  /** By reflection, since javac has no way to accept {@code sun.misc.Signal} without a warning. */
  private void forward(String name) {
    try {
      Class<?> signal = Class.forName("sun.misc.Signal");
      Class<?> handler = Class.forName("sun.misc.SignalHandler");
      Object forwarder =
          Proxy.newProxyInstance(
              Child.class.getClassLoader(),
              new Class<?>[] {handler},
              (proxy, method, arguments) -> {
                Process process = started.join();
                return process.isAlive()
                    ? new ProcessBuilder("/bin/sh", "-c", "kill -s " + name + " " + process.pid())
                        .start()
                    : null;
              });
      signal
          .getMethod("handle", signal, handler)
          .invoke(null, signal.getConstructor(String.class).newInstance(name), forwarder);
    } catch (ReflectiveOperationException e) {
      Output.message("Cannot pass on SIG" + name + " on this platform");
    }
  }

  /**
   * Sends TERM to the whole tree, and KILL to what is left after the grace. Returns when all are
   * gone.
   */
  void stopTree(Duration grace) {

    Set<ProcessHandle> known = new LinkedHashSet<>(List.of(started.join().toHandle()));
    Set<ProcessHandle> warned = new HashSet<>();
    long start = System.nanoTime();
    for (List<ProcessHandle> alive = survivors(known); !alive.isEmpty(); alive = survivors(known)) {
      boolean overdue = ofNanos(System.nanoTime() - start).compareTo(grace) > 0;
      for (ProcessHandle process : alive) {
        if (warned.add(process)) {
          process.destroy();
        } else if (overdue && !process.destroyForcibly() && isRunning(process)) {
          Output.message("Could not stop process " + process.pid());
          spared.add(process);
        }
      }
      // The loss of the lock may have interrupted this thread, which would make this a spin.
      Thread.interrupted();
      LockSupport.parkNanos(POLL);
    }
  }

  private List<ProcessHandle> survivors(Set<ProcessHandle> known) {
    List<ProcessHandle> all = ProcessHandle.allProcesses().toList();
    for (boolean grew = true; grew; ) {
      grew =
          known.addAll(
              all.stream()
                  .filter(
                      p ->
                          !known.contains(p)
                              && (p.parent().filter(known::contains).isPresent() || isMarked(p)))
                  .toList());
    }
    return known.stream()
        .filter(process -> isRunning(process) && !spared.contains(process))
        .toList();
  }

  private boolean isMarked(ProcessHandle process) {
    return procFile(process, "environ").contains(marker + "=");
  }

  /** A dead orphan counts as alive until something reaps it. */
  private static boolean isRunning(ProcessHandle process) {
    return process.isAlive() && !procFile(process, "status").contains("\nState:\tZ");
  }

  /** Empty for another user's process, and on systems without {@code /proc}. */
  private static String procFile(ProcessHandle process, String name) {
    try {
      return new String(
          Files.readAllBytes(Path.of("/proc", Long.toString(process.pid()), name)), UTF_8);
    } catch (IOException e) {
      return "";
    }
  }
}
