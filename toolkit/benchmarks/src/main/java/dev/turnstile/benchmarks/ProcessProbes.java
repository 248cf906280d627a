package dev.turnstile.benchmarks;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.turnstile.testing.JavaProcess;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** What takes several processes: a killed holder, and the order of waiters. */
final class ProcessProbes {
  private static final int WAITERS = 200;
  private static final int STAGGER_MILLIS = 100;
  private static final List<Library> LIBRARIES =
      Stream.of(Library.values()).filter(library -> library != Library.KILLBILL).toList();

  private ProcessProbes() {}

  /** A child with a client of every library. It takes a lock on a new thread for each line. */
  public static void main(String[] sites) throws Exception {
    Map<String, Library.Client> clients = new HashMap<>();
    for (int i = 0; i < LIBRARIES.size(); i++) {
      Library.Client client =
          LIBRARIES
              .get(i)
              .connect(
                  new Site(sites[4 * i], sites[4 * i + 1], sites[4 * i + 2], sites[4 * i + 3]));
      client.lock("warm-up-" + ProcessHandle.current().pid()).close();
      clients.put(LIBRARIES.get(i).name(), client);
    }
    System.out.println("ready");
    ExecutorService threads = Executors.newCachedThreadPool();
    new BufferedReader(new InputStreamReader(System.in, UTF_8))
        .lines()
        .map(line -> line.split(" ", -1))
        .forEach(
            order -> {
              Future<?> unused =
                  threads.submit(
                      () -> {
                        try (AutoCloseable held =
                            requireNonNull(clients.get(order[0])).lock(order[1])) {
                          System.out.println(order[0] + " " + order[2] + " " + System.nanoTime());
                          Thread.sleep(Long.parseLong(order[3]));
                        }
                        return true;
                      });
            });
  }

  static void run(Servers servers) throws Exception {
    List<Arena> arenas = new ArrayList<>();
    List<JavaProcess> children = new ArrayList<>();
    try {
      for (Library library : LIBRARIES) {
        arenas.add(Arena.open(servers, Duration.ZERO));
        library.install(arenas.get(arenas.size() - 1));
      }
      String[] sites =
          arenas.stream()
              .flatMap(a -> Stream.of(a.name, a.postgresUrl, a.redisUrl, a.zooKeeperUrl))
              .toArray(String[]::new);
      for (int i = 0; i < 3; i++) {
        children.add(JavaProcess.start(ProcessProbes.class, sites));
        children.get(i).expect("ready");
      }
      Map<String, Long> shortQueue = overtakes(children, 8);
      Map<String, Long> longQueue = overtakes(children, 20);
      Map<String, Long> millis = afterKill(children.get(0), children.get(1));
      Report.printHeader(
          "Library",
          "From the kill to the next holder (ms)",
          "Overtakes, up to 8 waiting",
          "Overtakes, up to 20 waiting");
      LIBRARIES.forEach(
          library ->
              Report.printRow(
                  "%s | %,d | %,d | %,d",
                  library.title,
                  requireNonNull(millis.get(library.name())),
                  requireNonNull(shortQueue.get(library.name())),
                  requireNonNull(longQueue.get(library.name()))));
    } finally {
      children.forEach(JavaProcess::close);
      arenas.forEach(Arena::close);
    }
  }

  private record Entry(String library, int place, long nanoTime) {
    static Entry read(JavaProcess child) throws InterruptedException {
      String[] words = child.readLine().split(" ", -1);
      return new Entry(words[0], Integer.parseInt(words[1]), Long.parseLong(words[2]));
    }
  }

  private static void order(JavaProcess child, String key, int place, long holdMillis) {
    LIBRARIES.forEach(library -> child.send(library + " " + key + " " + place + " " + holdMillis));
  }

  /**
   * Counts the pairs that entered in the wrong order. Holds outlast the gap, so a queue builds up.
   */
  private static Map<String, Long> overtakes(List<JavaProcess> children, int backlog)
      throws InterruptedException {
    List<JavaProcess> askers =
        new Random(1).ints(WAITERS, 0, children.size()).mapToObj(children::get).toList();
    for (int place = 0; place < WAITERS; place++, Thread.sleep(STAGGER_MILLIS)) {
      order(askers.get(place), "queue", place, STAGGER_MILLIS + STAGGER_MILLIS * backlog / WAITERS);
    }
    List<Entry> entries = new ArrayList<>();
    for (JavaProcess asker : askers) {
      for (int i = 0; i < LIBRARIES.size(); i++) {
        entries.add(Entry.read(asker));
      }
    }
    return entries.stream()
        .collect(
            Collectors.groupingBy(
                Entry::library,
                Collectors.summingLong(
                    entry ->
                        entries.stream()
                            .filter(
                                other ->
                                    other.library().equals(entry.library())
                                        && other.place() < entry.place()
                                        && other.nanoTime() > entry.nanoTime())
                            .count())));
  }

  private static Map<String, Long> afterKill(JavaProcess holder, JavaProcess next)
      throws InterruptedException {
    order(holder, "killed", 0, Long.MAX_VALUE);
    for (int i = 0; i < LIBRARIES.size(); i++) {
      Entry.read(holder);
    }
    order(next, "killed", 1, 0);
    Thread.sleep(500);
    long killedAt = System.nanoTime();
    holder.kill();
    Map<String, Long> millis = new HashMap<>();
    while (millis.size() < LIBRARIES.size()) {
      Entry entry = Entry.read(next);
      millis.put(entry.library(), NANOSECONDS.toMillis(entry.nanoTime() - killedAt));
    }
    return millis;
  }
}
