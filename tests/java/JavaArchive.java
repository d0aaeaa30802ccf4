import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.util.zip.CRC32;
import java.util.zip.GZIPInputStream;
import java.util.zip.GZIPOutputStream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipInputStream;
import java.util.zip.ZipOutputStream;

/**
 * Reads the archive args[0] and writes it anew as args[1], with the JDK streams that JavaCL
 * uses. Prints each member's name and size.
 */
public class JavaArchive {
    public static void main(String[] args) throws IOException {
        try (var in = new ZipInputStream(new GZIPInputStream(new FileInputStream(args[0])));
             var out = new ZipOutputStream(new GZIPOutputStream(new FileOutputStream(args[1])))) {
            for (ZipEntry read; (read = in.getNextEntry()) != null; ) {
                if (read.getMethod() != ZipEntry.STORED) {
                    throw new IOException(read.getName() + " is not STORED");
                }
                byte[] bytes = in.readAllBytes();
                System.out.println(read.getName() + " " + bytes.length);

                var crc = new CRC32();
                crc.update(bytes);
                var written = new ZipEntry(read.getName());
                written.setMethod(ZipEntry.STORED);
                written.setSize(bytes.length);
                written.setCrc(crc.getValue());
                out.putNextEntry(written);
                out.write(bytes);
                out.closeEntry();
            }
        }
    }
}
