import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/** heap, direct, threads: leak those. churn: keeps 22 MiB and makes garbage. Any other word: rests. */
public class App {
    static final List<Object> kept = new ArrayList<>();

    static void cacheReport() { kept.add(new byte[32 * 1024]); }

    static int rest(int depth) {
        if (depth > 0) return rest(depth - 1) + depth;
        try { Thread.sleep(1L << 40); } catch (InterruptedException e) { }
        return 0;
    }

    public static void main(String[] args) throws Exception {
        for (;; Thread.sleep(50)) {
            switch (args[0]) {
                case "heap" -> { for (int i = 0; i < 4; i++) cacheReport(); }
                case "direct" -> kept.add(ByteBuffer.allocateDirect(128 * 1024));
                case "threads" -> { for (int i = 0; i < 2; i++) new Thread(() -> rest(1200)).start(); }
                case "churn" -> { for (int i = 0; i < 12; i++) { cacheReport(); if (kept.size() > 700) kept.remove(0); } }
            }
        }
    }
}
