package dev.turnstile.benchmarks;

import dev.turnstile.testing.TcpProxy;
import dev.turnstile.testing.TestDatabase;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/** One contender's site, with a new database of its own. */
final class Arena extends Site {
  final TestDatabase db;
  private final Servers servers;
  private final List<TcpProxy> proxies = new ArrayList<>();

  private Arena(Servers servers, TestDatabase db, List<String> urls) {
    super(db.name(), urls.get(0), urls.get(1), urls.get(2));
    this.servers = servers;
    this.db = closing(db);
    db.execute("create table cell (id int primary key, n bigint); insert into cell values (1, 0)");
  }

  /** With a delay, every server is reached through a proxy that adds it to each round trip. */
  static Arena open(Servers servers, Duration delay) throws IOException {
    TestDatabase db = TestDatabase.create(servers.postgres.url());
    List<String> urls = List.of(db.url(), servers.redisUrl(), servers.zooKeeperUrl());
    List<TcpProxy> proxies = new ArrayList<>();
    for (String url : delay.isZero() ? List.<String>of() : urls) {
      proxies.add(new TcpProxy(url));
    }
    Arena arena =
        new Arena(
            servers, db, proxies.isEmpty() ? urls : proxies.stream().map(TcpProxy::url).toList());
    proxies.forEach(proxy -> arena.closing(proxy).delay(delay));
    arena.proxies.addAll(proxies);
    return arena;
  }

  /** What has passed the proxies towards the servers. */
  long bytesSent() {
    return proxies.stream().mapToLong(TcpProxy::bytesSent).sum();
  }

  /** Connections to all three servers, less the one that counts. */
  long connections() throws IOException {
    return db.number(
            "select count(*) - 1 from pg_stat_activity where datname = current_database() and backend_type = 'client backend'")
        + servers.redisClientsNamed(name)
        + zooKeeperSessions;
  }
}
