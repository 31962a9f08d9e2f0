"""Model devices that behave as deployed ones do. None of them may be given a violation."""

from support.profiles import behaviours, devices

PROFILES = {
    "qib": devices.Qib,
    "ipxe": devices.Ipxe,
    "connectx": devices.ConnectX,
    "sm-lid-starts-permissive": behaviours.SmLidStartsPermissive,
    "lid-starts-permissive": behaviours.LidStartsPermissive,
    "shows-down": behaviours.ShowsDown,
    "no-reply-to-link-down": behaviours.NoReplyToLinkDown,
    "all-or-nothing-set": behaviours.AllOrNothingSet,
    "qp1-p-key-not-counted": behaviours.Qp1PKeyNotCounted,
    "slow-replies": behaviours.SlowReplies,
    "pkt-len-of-16-bits": behaviours.PktLenOf16Bits,
    "no-reply-at-hop-count-0": behaviours.NoReplyAtHopCount0,
    "directed-reply-to-permissive": behaviours.DirectedReplyToPermissive,
    "reply-from-own-lid": behaviours.ReplyFromOwnLid,
    "capabilities-change": behaviours.CapabilitiesChange,
    "system-image-guid-changes": behaviours.SystemImageGuidChanges,
    "stores-few-fields": behaviours.StoresFewFields,
    "answers-any-smp": behaviours.AnswersAnySmp,
    "no-pma": behaviours.NoPma,
    "one-vl-with-arbitration-caps": behaviours.OneVlWithArbitrationCaps,
    "one-key-of-each-partition": behaviours.OneKeyOfEachPartition,
    "takes-grh-on-qp0": behaviours.TakesGrhOnQp0,
    "cable-in-port-2": behaviours.CableInPort2,
}
