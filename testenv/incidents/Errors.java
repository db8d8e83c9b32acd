import java.lang.reflect.Proxy;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/** Runs out of memory in the way that its first argument names. With a second, only a thread does, and the JVM lives on. */
public class Errors {
    static final List<Object> kept = new ArrayList<>();

    static void keep(int mebibytes) { for (int i = 0; i < 16 * mebibytes; i++) kept.add(new byte[64 * 1024 - 16]); }

    static void pause(long milliseconds) {
        try { Thread.sleep(milliseconds); } catch (InterruptedException e) { }
    }

    public static void main(String[] args) {
        if (args.length == 1) {
            work(args[0]);
            return;
        }
        new Thread() { public void run() { work(args[0]); } }.start();
        pause(1L << 40);
    }

    static void work(String how) {
        switch (how) {
            case "need" -> keep(48);
            case "leak" -> { for (;; pause(50)) kept.add(new byte[100 * 1024]); }
            case "one" -> kept.add(new byte[1 << 30]);
            case "direct" -> { for (int i = 0; i < 24; i++) kept.add(ByteBuffer.allocateDirect(1 << 20)); }
            case "direct-late" -> { for (long end = System.nanoTime() + 8_000_000_000L; System.nanoTime() < end; ) { } work("direct"); }
            // These are garbage, which the JVM collects whenever it reaches its limit for them.
            case "direct-garbage" -> { for (int i = 0; i < 64; i++) ByteBuffer.allocateDirect(1 << 20); pause(700); System.exit(1); }
            case "classes" -> {
                for (int i = 0; i < 400; i++) kept.add(Proxy.newProxyInstance(new ClassLoader() { }, new Class<?>[] { Runnable.class }, (p, m, a) -> null));
            }
            case "catch" -> {
                for (int i = 0; i < 1000; i++) {
                    try { kept.add(new byte[i < 3 ? 1 << 30 : Integer.MAX_VALUE]); } catch (OutOfMemoryError e) { pause(5); }
                }
                System.out.println("caught");
            }
            case "idle" -> System.out.println("idle");
            case "other" -> { System.gc(); throw new IllegalStateException("java.lang.OutOfMemoryError: Java heap space"); }
        }
    }
}
