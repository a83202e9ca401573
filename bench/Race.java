import com.zaxxer.hikari.HikariConfig;
import com.zaxxer.hikari.HikariDataSource;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;

/** HikariCP on the cycle, hold and read workloads of race.h, with the same arguments. */
public class Race {
    static final int WARMING = 0, COUNTING = 1, DONE = 2;
    static volatile int phase;
    static final AtomicLong totalDone = new AtomicLong();
    static final List<Double> waits = Collections.synchronizedList(new ArrayList<>());

    static void readRow(Connection connection) throws SQLException {
        try (PreparedStatement statement = connection.prepareStatement("SELECT name, hits FROM item WHERE id = ?")) {
            statement.setInt(1, 1 + ThreadLocalRandom.current().nextInt(10000));
            try (ResultSet rows = statement.executeQuery()) {
                if (!rows.next() || rows.getString(1).charAt(0) != 'n' || rows.getLong(2) < 0)
                    throw new SQLException("wrong row");
            }
        }
    }

    static void once(HikariDataSource pool, char workload) {
        long since = workload == 'h' ? System.nanoTime() : 0;
        try (Connection connection = pool.getConnection()) {
            if (workload == 'h') {
                if (phase != WARMING)
                    waits.add((System.nanoTime() - since) / 1e6);
                LockSupport.parkNanos(200_000);
            } else if (workload == 'r')
                readRow(connection);
        } catch (SQLException failure) {
            failure.printStackTrace();
            System.exit(1);
        }
    }

    static void work(HikariDataSource pool, char workload) {
        long done = 0;
        for (int now; (now = phase) != DONE;) {
            once(pool, workload);
            if (now == COUNTING)
                done++;
        }
        totalDone.addAndGet(done);
    }

    public static void main(String[] args) throws InterruptedException {
        char workload = args[0].charAt(0);
        HikariConfig config = new HikariConfig();
        config.setJdbcUrl(args[1]);
        config.setMaximumPoolSize(Integer.parseInt(args[3]));
        HikariDataSource pool = new HikariDataSource(config);
        while (pool.getHikariPoolMXBean().getTotalConnections() < config.getMaximumPoolSize())
            Thread.sleep(5);

        // First on one thread, which leaves the compiler a core; then with them all.
        for (long end = System.nanoTime() + 1_000_000_000L; System.nanoTime() < end;)
            once(pool, workload);
        Thread[] threads = new Thread[Integer.parseInt(args[2])];
        for (int i = 0; i < threads.length; i++) {
            threads[i] = new Thread(() -> work(pool, workload));
            threads[i].start();
        }
        Thread.sleep(2500);

        long start = System.nanoTime();
        phase = COUNTING;
        Thread.sleep((long) (Double.parseDouble(args[4]) * 1000));
        phase = DONE;
        double wall = (System.nanoTime() - start) / 1e9;
        for (Thread thread : threads)
            thread.join();
        Collections.sort(waits);
        System.out.printf(Locale.ROOT, "{\"ops\":%.0f,\"failures\":0,\"p99_ms\":%.3f}%n", totalDone.get() / wall,
                          waits.isEmpty() ? 0 : waits.get(waits.size() * 99 / 100));
        System.exit(0);
    }
}
