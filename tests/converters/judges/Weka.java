// java -cp weka.jar Weka.java FILE...
// Reads each XMLBIF file with Weka. Writes its probabilities to FILE.tsv, a line for each: the
// number, then pairs of variable and state, the child's first. Saves it again as FILE.again.xmlbif.

import java.nio.file.Files;
import java.nio.file.Path;
import weka.classifiers.bayes.net.BIFReader;

public class Weka {
  public static void main(String[] files) throws Exception {
    for (String file : files) {
      BIFReader network = new BIFReader().processFile(file);
      StringBuilder lines = new StringBuilder();
      for (int node = 0; node < network.getNrOfNodes(); node++) {
        for (int row = 0; row < network.getParentCardinality(node); row++) {
          // Weka's own inference numbers the rows with the last of these parents fastest.
          String given = "";
          for (int i = network.getNrOfParents(node) - 1, rest = row; i >= 0; i--) {
            int parent = network.getParent(node, i);
            given += pair(network, parent, rest % network.getCardinality(parent));
            rest /= network.getCardinality(parent);
          }
          for (int state = 0; state < network.getCardinality(node); state++) {
            lines.append(network.getProbability(node, row, state));
            lines.append(pair(network, node, state)).append(given).append("\n");
          }
        }
      }
      Files.writeString(Path.of(file + ".tsv"), lines);
      Files.writeString(Path.of(file + ".again.xmlbif"), network.toXMLBIF03());
    }
  }

  static String pair(BIFReader network, int node, int state) {
    return "\t" + network.getNodeName(node) + "\t" + network.getNodeValue(node, state);
  }
}
