// Where in the file the reader is, for its errors and warnings.
import { Reporter } from "../yaml/reporter.js";

export class Place extends Reporter {
  private constructor(
    warned: Map<string, number>,
    private readonly partition = "",
    readonly path = "",
  ) {
    super(warned, partition && `, ${path && `queue ${path} of `}partition "${partition}"`);
  }

  static file(): Place {
    return new Place(new Map());
  }

  inPartition(name: string): Place {
    return new Place(this.warned, name);
  }

  inQueue(path: string): Place {
    return new Place(this.warned, this.partition, path);
  }
}
